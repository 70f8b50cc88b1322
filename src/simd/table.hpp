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
// How much of each line a fold of columns takes at once, at best.
inline constexpr int kStripBytes = 1 << 14;
// Columns that together have at most so many bytes may be as long as a row.
inline constexpr int kNarrowBytes = 16;
// A scan along rows starts at a multiple of this.
inline constexpr int kMaxLanes = 16;
// How far ahead a loop usually prefetches, and one that writes next to nothing.
inline constexpr int kAheadBytes = 1 << 14;
inline constexpr int kFoldAheadBytes = 1 << 15;

// A loop that reads one block prefetches a later block, in the order that suits the processor (see
// runtime/cpu/tuning.hpp). Entry i is the distance from line i of a block to the line to prefetch
// at that step. The entries run on into the next block.
inline constexpr int kMaxLinesAtOnce = 16;
struct PrefetchOffsets {
  std::int16_t bytes[kFoldAheadBytes / 64 + kMaxLinesAtOnce];
};
[[gnu::visibility("hidden")]] extern const PrefetchOffsets kPrefetchOffsets, kFoldPrefetchOffsets;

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
  std::int64_t position;         // of the first elements, in their sequences
  bool smallest;                 // for the operators that pick a best element
  Lines second = {};             // for those with two inputs
  bool first_is_double = false;  // whatever the type of the second
  // For a scan, the distance to the elements that this thread reads next, if they do not follow
  // these. For a fold of rows, that to the array's elements, if these are copies.
  std::int64_t jump = 0;
  bool prefetches = true;
};

struct Results {
  Lines lines;  // may be the panel's
  bool bypass_cache;
  bool prefetches = true;
};

struct ScanResults : Results {
  bool exclusive;
  int readable;  // the panel's length; or one less, if the scan is exclusive and ends here
  // For each height, a state for each sequence: the subtrees before the panel. They are moved on
  // past it, or for rows past its whole vectors. Several rows share them, and so start at 0.
  void* before;
  int before_stride;  // in states
};

// Row i has the elements from bounds[i] up to bounds[i + 1], which may be none.
struct Ragged {
  const void* elements;
  const int* bounds;
  int rows;
  bool smallest;
  std::int64_t ahead =
      kFoldAheadBytes;  // the distance from the elements to what is worth prefetching
};

// The loops of one operator on one type, any of which may be missing. States are those of the
// operator in ops/, one for each sequence.
struct OperatorLoops {
  void (*fold_rows)(const Panel& panel, void* states);
  void (*fold_columns)(const Panel& panel, void* states);
  void (*scan_rows)(const Panel& panel, const ScanResults& results);
  void (*scan_columns)(const Panel& panel, const ScanResults& results);
  // For an operator whose states are elements.
  void (*fold_ragged)(const Ragged& ragged, void* states);
  void (*scan_ragged)(const Ragged& ragged, void* states);
  // These two are there where the operator's own is slow. The first takes a multiple of kMaxLanes
  // states, each of which has elements.
  void (*combine)(void* earlier, const void* later, int count, bool smallest);
  void (*finish)(const void* states, int count, void* results);
};

// From the states of the sequences' logsumexp.
using Normalize = void (*)(const Panel& panel, const void* states, bool log,
                           const Results& results);

// Product i is values[i] * x[min(indices[i], last_index)].
struct Entries {
  const void* values;
  const std::uint32_t* indices;
  int count;
  const void* x;
  std::uint32_t last_index;
  bool goes_on;  // kMaxLanes more values and indices may be read
  bool gathers;  // whether that instruction is fast
};

inline constexpr int kLongestLineSum = 256;
inline constexpr int kWidestLineSum = 256;

// Ragged rows, whose entry i is values[i] times line min(indices[i], last_index) of x. With no
// values it is that line, and with neither line i.
struct LineSums {
  const char* x;
  std::int64_t stride;
  const std::uint32_t* indices;
  std::uint32_t last_index;
  const void* values;
  std::int64_t readable;  // how many indices, those of later rows too
  const int* bounds;
  int rows;
  int width;
  char* sums;  // a line for each row
  std::int64_t sums_stride;
};

struct ProductLoops {
  // It prefetches only the indices, and leaves the values to the fold that follows.
  void (*multiply)(const Entries& entries, void* products);
  // Returns false unless the rows are long, or short and nearly all of one length.
  bool (*sum_rows)(const Entries& entries, const int* bounds, int rows, void* sums);
  void (*sum_lines)(const LineSums& work);
  void (*dot_pairs)(const char* const* x, const char* const* y, int pairs, int length, void* dots);
};

// Lines whose lanes are ranges of one sequence, which start at different positions. Line j of the
// totals gets, for a lane that starts at position p, subtree number p / 2^levels + j. Its elements
// from before the lines come from the carries.
struct Phased {
  std::int64_t first;  // an address
  // From there to each line, and if it `prefetches` to those of one more run.
  const std::int64_t* offsets;
  int lines;  // whole runs of 2^levels
  int lanes;  // whole vectors are read and written
  int level;  // of the subtrees that the lines hold
  // Lines of the totals' size: each lane's p, a carry for each level, and the totals.
  const char* phases;
  char* carries;
  char* totals;
  int stride;
  bool prefetches;
};

inline constexpr int kPhasedLevels = 4;

struct PhasedLoops {
  // These three go up kPhasedLevels, and the last goes up one.
  void (*add)(const Phased& work);
  void (*add_numbers)(const Phased& work);  // and not NaN
  void (*add_squares)(const Phased& work);
  void (*add_pairs)(const Phased& work);
};

// For scans of products in the general vector path, on the plain fractions of
// detail/cpu/plain_form.hpp. States lie in packs, as detail/cpu/lanes.hpp describes.
struct FractionLoops {
  // Scans up to 256 lines by themselves. It prefetches at the panel's jump, unless that is 0.
  void (*scan)(const Panel& columns, char* states);
  // Each line takes in so many lines of siblings, in order. The first `masked` are for the lanes
  // whose numbers have bit 0, bit 1 and so on.
  void (*take_in)(const char* siblings, int count, int masked, char* states, int lines, int packs);
};

// How an element's bits become a key: a signed integer of at least 32 bits that is larger the
// earlier the element comes in top_k's result.
struct KeyCode {
  std::int64_t flips = 0;
  std::int64_t largest = 0;  // a float's infinity
};

inline constexpr int kMaxSelected = 256;

// Finds the places of the k best of at least kMaxLanes neighbouring elements, the best first. It
// uses k + 1 places. It gives up, and returns false, if very many elements are nearly as good.
using Select = bool (*)(const char* elements, int length, int k, const KeyCode& code, int* places);

template <class Key>
struct Candidate {
  Key key;
  std::uint32_t place;
};

inline constexpr int kFilterStep = 64;

// A list of Candidates, in the order of their places.
struct Candidates {
  void* first;
  int count;
  int limit;  // it has room for kFilterStep more
  std::int64_t least;
};

// Appends the neighbouring elements whose keys are at least the least, until the list is at its
// limit. The first has the place given. Returns how many it has read.
using Filter = int (*)(const char* elements, int length, std::uint32_t place, const KeyCode& code,
                       Candidates& list);

inline constexpr int kMostTileRows = 6;

// Some runs of a tile of a matrix product, which is two vectors wide. Its subtrees of each height
// that wait for a right sibling are a tile with no gaps.
struct ProductTile {
  const char* a;
  std::int64_t a_row_stride;
  std::int64_t a_depth_stride;
  const char* b;
  std::int64_t b_stride;  // between its lines
  int rows;
  int depth;
  std::int64_t first_run;
  bool is_last;
  // The subtrees that outlast these runs, from this height up. The result goes to `totals`.
  int least_height;
  char* waiting;
  Lines totals;
};

struct MatmulLoops {
  int width;
  void (*multiply)(const ProductTile& tile);
  // For a `b` whose lines are columns, and whole runs.
  void (*multiply_transposed)(const ProductTile& tile);
  // For one run of a wider tile.
  void (*sweep)(const ProductTile& tile, int columns);
};

inline constexpr int kFolds = 14;
inline constexpr int kTypes = 15;

struct TypeLoops {
  OperatorLoops operators[kFolds];  // by VectorFold
  Normalize normalize_rows;
  Normalize normalize_columns;
  ProductLoops products;
  MatmulLoops matmul;
  FractionLoops fractions;
  PhasedLoops phased;
  Select select;
  Filter filter;
};

struct Table {
  TypeLoops types[kTypes];  // by DType
};

extern const Table kBaseline;
extern const Table kAvx2;
extern const Table kAvx512;

}  // namespace monofold_simd
