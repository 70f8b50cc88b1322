// Moves blocks of elements between a problem's arrays and an operator's own types. The loops then
// need compiling only once for each operator, whatever the arrays' types and strides.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/core/operator.hpp>
#include <monofold/cpu/runtime.hpp>
#include <monofold/plan/problem.hpp>

namespace monofold::detail::cpu {

// Small enough that a few blocks stay in the first-level cache.
inline constexpr int kBlock = 256;

// The operands' addresses at one point, and the way on from there: along a sequence, or across
// sequences.
class Line {
 public:
  // Elements of one sequence.
  static Line along(const Problem& problem, int64_t sequence) { return {problem, true, sequence}; }
  // The same element of every sequence.
  static Line across(const Problem& problem, int64_t element) { return {problem, false, element}; }

  // Calls visit(address, byte_stride, done, count) for stretches of one stride that cover the
  // range.
  template <class Visit>
  void for_each_stretch(int operand, int64_t first, int count, const Visit& visit) const {
    const Operand& array = arrays_.operands[operand];
    const Extents& fixed = along_ ? arrays_.layout.kept : arrays_.layout.folded;
    const Extents& moving = along_ ? arrays_.layout.folded : arrays_.layout.kept;
    const auto& strides = along_ ? array.folded_strides : array.kept_strides;
    char* start =
        array.data + fixed.offset(index_, along_ ? array.kept_strides : array.folded_strides);
    if (moving.rank == 1) return visit(start + first * strides[0], strides[0], 0, count);
    for (int done = 0; done < count;) {
      const int64_t room = moving.extents[0] - (first + done) % moving.extents[0];
      const auto stretch = static_cast<int>(min<int64_t>(room, count - done));
      visit(start + moving.offset(first + done, strides), strides[0], done, stretch);
      done += stretch;
    }
  }

 private:
  Line(const Problem& problem, bool along, int64_t index)
      : arrays_(problem.arrays), along_(along), index_(index) {}

  const Arrays<>& arrays_;
  bool along_;
  int64_t index_;
};

template <class Op>
class Blocks {
 public:
  using Input = typename Op::Input;
  using Output = typename Op::Output;

  explicit Blocks(const Problem& problem) : problem_(problem) {
    for_each_index<kInputs>([&]<int I>(Index<I>) {
      constexpr DType kOwn = dtype_of<Field<I, Input>>;
      const DType stored = problem.stored[I];
      const DType cast = problem.cast[I];
      const bool direct = cast == stored || cast == kOwn;
      casts_[I] = direct ? nullptr : find_copy(stored, cast);
      copies_[I] = find_copy(direct ? stored : cast, kOwn);
      // A stored bool may be any byte.
      in_own_type_ = kInputs == 1 && direct && stored == kOwn && kOwn != DType::boolean;
    });
    for_each_index<kOutputs>([&]<int I>(Index<I>) {
      copies_[kInputs + I] = find_copy(dtype_of<Field<I, Output>>, problem.stored[kInputs + I]);
    });
  }

  // At most kBlock inputs: in place if they are there in the right form, or else in the buffer.
  const Input* read(const Line& line, int64_t first, int count, Input* buffer) const {
    const Input* inputs = buffer;
    for_each_index<kInputs>([&]<int I>(Index<I> i) {
      line.for_each_stretch(
          I, first, count, [&](const char* from, int64_t stride, int done, int n) {
            if (in_own_type_ && n == count && stride == sizeof(Input) &&
                reinterpret_cast<uint64_t>(from) % alignof(Input) == 0) {
              inputs = reinterpret_cast<const Input*>(from);
            } else {
              convert_input(I, from, stride, reinterpret_cast<char*>(&field(i, buffer[done])), n);
            }
          });
    });
    return inputs;
  }

  void write(const Line& line, int64_t first, int count, const Output* outputs) const {
    for_each_index<kOutputs>([&]<int I>(Index<I> i) {
      line.for_each_stretch(
          kInputs + I, first, count, [&](char* to, int64_t stride, int done, int n) {
            const auto* from = reinterpret_cast<const char*>(&field(i, outputs[done]));
            copies_[kInputs + I](from, sizeof(Output), to, stride, n);
          });
    });
  }

 private:
  static constexpr int kInputs = kFieldCount<Input>;
  static constexpr int kOutputs = kFieldCount<Output>;

  void convert_input(int input, const char* from, int64_t stride, char* to, int count) const {
    if (casts_[input] == nullptr) return copies_[input](from, stride, to, sizeof(Input), count);
    char cast[kBlock * sizeof(Complex<double>)];
    const int size = size_of(problem_.cast[input]);
    casts_[input](from, stride, cast, size, count);
    copies_[input](cast, size, to, sizeof(Input), count);
  }

  const Problem& problem_;
  Copy casts_[kInputs];
  Copy copies_[kInputs + kOutputs];
  bool in_own_type_ = false;
};

}  // namespace monofold::detail::cpu
