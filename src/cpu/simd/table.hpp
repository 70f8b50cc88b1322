// All that the vector loops share with the rest of the library.
//
// They are compiled once for each instruction set, with `monofold` defined as another name. So no
// function compiled for AVX-512 has a symbol that the linker could pick for other code. Only this
// namespace keeps its name, and it must hold nothing but plain data.
#pragma once

#include <cstdint>

namespace monofold_simd {

// The most elements of each sequence in one fold. A float counts a row's places exactly, and the
// subtrees of columns fit on the stack.
inline constexpr int kLongestRow = 1 << 22;
inline constexpr int kLongestColumn = 1 << 10;
// A scan along rows starts at a multiple of this.
inline constexpr int kMostLanes = 16;

// Runs of neighbouring elements, `stride` bytes apart. Nothing need be aligned.
struct Lines {
  char* first;
  std::int64_t stride;
};

// `length` >= 1 elements of each of `count` sequences. A line is part of one sequence for the loops
// on rows, and has one element of each for the loops on columns.
struct Panel {
  Lines lines;
  int count;
  int length;
  std::int64_t position;  // of the first elements, in their sequences
  bool smallest;          // for the operators that pick a best element
};

struct ScanResults {
  Lines lines;  // may be the panel's
  bool exclusive;
  int readable;  // the panel's length; or one less, if the scan is exclusive and ends here
  // For each height, a state for each sequence: the subtrees before the panel. They are moved on
  // past it, or for rows past its whole vectors. Rows share them, so several start at 0.
  void* before;
  int before_stride;  // in states
};

// Row i has the elements from bounds[i] up to bounds[i + 1], which may be none.
struct Ragged {
  const void* elements;
  const int* bounds;
  int rows;
  bool smallest;
};

// Any loop may be missing.
//
// Those of one operator on one type. States are those of the
// operator in ops/, one for each sequence.
struct OperatorLoops {
  void (*fold_rows)(const Panel& panel, void* states);
  void (*fold_columns)(const Panel& panel, void* states);
  void (*scan_rows)(const Panel& panel, const ScanResults& results);
  void (*scan_columns)(const Panel& panel, const ScanResults& results);
  // For an operator whose states are elements.
  void (*fold_ragged)(const Ragged& ragged, void* states);
  void (*scan_ragged)(const Ragged& ragged, void* states);
  // Where the operator's own is slow.
  void (*finish)(const void* states, int count, void* results);
};

// From the states of the sequences' logsumexp.
using Normalize = void (*)(const Panel& panel, const void* states, bool log, const Lines& results);

// products[i] = values[i] * x[min(indices[i], last_index)], with last_index < 2^31.
using Multiply = void (*)(const void* values, const std::uint32_t* indices, int count,
                          const void* x, std::uint32_t last_index, void* products);

// Between float and a 16-bit type, giving every NaN of that type the same bits.
struct HalfLoops {
  void (*widen)(const char* from, char* to, int count);
  void (*narrow)(const char* from, char* to, int count);
};

inline constexpr int kFolds = 7;
inline constexpr int kTypes = 15;

struct TypeLoops {
  OperatorLoops operators[kFolds];  // by VectorFold
  Normalize normalize_rows;
  Normalize normalize_columns;
  Multiply multiply;
  HalfLoops half;
};

struct Table {
  TypeLoops types[kTypes];  // by DType
};

extern const Table kBaseline;
extern const Table kAvx2;
extern const Table kAvx512;

}  // namespace monofold_simd
