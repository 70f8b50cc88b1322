// Both sides of the laws that an operator has to obey, on given elements.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/description.hpp>

namespace monofold::detail::cpu {

// For each trial, a, b and c are the folds of three neighbouring runs of `width` elements. Its
// results are those of the expressions below, in their order. All arrays are dense, and have the
// operator's own types.
template <Operator Op>
void try_laws(const Op& op, const void* const* inputs, int64_t trials, int64_t width,
              void* const* outputs) {
  using Input = typename Op::Input;
  using Output = typename Op::Output;
  using State = typename Op::State;
  const auto element = [&](int64_t index) {
    Input x;
    for_each_index<kFieldCount<Input>>([&]<int I>(Index<I> i) {
      field(i, x) = static_cast<const Field<I, Input>*>(inputs[I])[index];
    });
    return lift(op, x, index);
  };
  const auto run = [&](int64_t first) {
    State state = element(first);
    for (int64_t i = 1; i < width; ++i) state = op.combine(state, element(first + i));
    return state;
  };
  int64_t written = 0;
  const auto write = [&](const State& state, int runs) {
    const Output result = finish(op, state, runs * width);
    for_each_index<kFieldCount<Output>>([&]<int I>(Index<I> i) {
      using T = Field<I, Output>;
      static_cast<T*>(outputs[I])[written] = convert_result<T>(field(i, result));
    });
    ++written;
  };
  for (int64_t first = 0; first < trials; ++first) {
    const State a = run(first);
    const State b = run(first + width);
    const State c = run(first + 2 * width);
    write(a, 1);
    write(b, 1);
    write(c, 1);
    write(op.combine(op.identity(), a), 1);
    write(op.combine(a, op.identity()), 1);
    write(op.combine(op.combine(a, b), c), 3);
    write(op.combine(a, op.combine(b, c)), 3);
    write(op.combine(a, b), 2);
    write(op.combine(b, a), 2);
  }
}

}  // namespace monofold::detail::cpu
