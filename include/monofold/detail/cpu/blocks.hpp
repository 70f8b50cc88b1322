// Moves blocks of elements between a problem's arrays and an operator's own types. libmonofold does
// the moving, so the loops need compiling only once for each operator, whatever the arrays' types
// and strides.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/core/operator.hpp>
#include <monofold/detail/plan/problem.hpp>

namespace monofold::detail::cpu {

// Small enough that a few blocks stay in the first-level cache.
inline constexpr int kBlock = 256;

// A way through a problem's operands: along a sequence, or across sequences.
struct Line {
  // Elements of one sequence.
  static Line along(const Problem& problem, int64_t sequence) { return {problem, true, sequence}; }
  // The same element of every sequence.
  static Line across(const Problem& problem, int64_t element) { return {problem, false, element}; }

  const Problem& problem;
  bool is_along;
  int64_t index;
};

// An operator's Input or Output, as a run-time value.
struct Record {
  int bytes;
  int fields;
  DType types[kMaxOutputs];
  uint8_t offsets[kMaxOutputs];
};

template <int I, class T>
constexpr std::size_t offset_of_field() {
  if constexpr (I == 0) {
    return 0;
  } else {
    return offsetof(T, tail) + offset_of_field<I - 1, decltype(T::tail)>();
  }
}

template <class T>
inline constexpr Record kRecordOf = [] {
  Record record{sizeof(T), kFieldCount<T>, {}, {}};
  for_each_index<kFieldCount<T>>([&]<int I>(Index<I>) {
    record.types[I] = dtype_of<Field<I, T>>;
    record.offsets[I] = offset_of_field<I, T>();
  });
  return record;
}();

const void* read_records(const Line& line, int64_t first, int count, const Record& record,
                         void* buffer);
void write_records(const Line& line, int64_t first, int count, const Record& record,
                   const void* records);

// The inputs are read in place if they are there in the right form, or else into the buffer.
template <class Input>
const Input* read_block(const Line& line, int64_t first, int count, Input* buffer) {
  return static_cast<const Input*>(read_records(line, first, count, kRecordOf<Input>, buffer));
}

template <class Output>
void write_block(const Line& line, int64_t first, int count, const Output* outputs) {
  write_records(line, first, count, kRecordOf<Output>, outputs);
}

inline constexpr int kMaxHeight = 63;

// The elements before a position make up one whole subtree for each of its set bits. They are the
// left siblings of the element there. Calls visit(height) for each, the lowest first.
template <class Visit>
void for_each_height(int64_t position, const Visit& visit) {
  for (; position != 0; position &= position - 1) {
    visit(__builtin_ctzll(static_cast<uint64_t>(position)));
  }
}

}  // namespace monofold::detail::cpu
