// A state for each lane, as one vector for each of its fields.
#pragma once

#include <monofold/core/tree.hpp>

#include "simd/memory.hpp"

namespace monofold::detail::cpu::simd {

template <class T, int Fields>
using States = Array<Vector<T>, Fields>;

// For an operator that takes any order: elements whose places are `step` apart.
template <class Op, class V>
typename Op::State absorb_four(const Op& op, const typename Op::State& state, const Array<V, 4>& x,
                               V place, ElementOf<V> step) {
  if constexpr (requires { op.absorb_four(state, x, place, step); }) {
    return op.absorb_four(state, x, place, step);
  } else {
    return op.combine(state, fold_unrolled<4>(op, 4, [&](int i) { return op.lift(x[i]); }));
  }
}

// Folds up to 2^Height states that come one by one, as subtrees of one size and perhaps a smaller
// last.
template <class Op, int Height>
class Subtrees {
  using State = typename Op::State;

 public:
  explicit Subtrees(const Op& op) : op_(op) {}

  void push(State state) {
    for (int bits = count_++; (bits & 1) != 0; bits >>= 1) {
      state = op_.combine(waiting_[--depth_], state);
    }
    waiting_[depth_++] = state;
  }

  // With one more, which need not be pushed.
  State total(State last) {
    while (depth_ > 0) last = op_.combine(waiting_[--depth_], last);
    return last;
  }
  State total() { return total(waiting_[--depth_]); }

 private:
  const Op& op_;
  int count_ = 0;
  int depth_ = 0;
  State waiting_[Height + 1];  // those that have no right sibling yet
};

template <auto Source, class V, int Fields>
Array<V, Fields> shuffle(const Array<V, Fields>& a, const Array<V, Fields>& b) {
  return make_array<Fields>([&]<int I>(Index<I>) { return shuffle<Source>(a[I], b[I]); });
}

// A matrix of so many rows lies in vectors, row by row. These make one vector of its transpose, by
// taking in the lanes that each vector of the matrix has for it.
template <int Rows, int Columns, int Target, int Source>
constexpr int transposed_lane(int lane, int lanes) {
  const int wanted = Target * lanes + lane;
  const int item = wanted % Rows * Columns + wanted / Rows;
  return item / lanes == Source ? lanes + item % lanes : Source == 1 ? item % lanes : lane;
}

template <int Rows, int Columns, class V, int Count>
Array<V, Count> transposed(const Array<V, Count>& matrix) {
  return make_array<Count>([&]<int Target>(Index<Target>) {
    V made = matrix[0];
    for_each_index<Count - 1>([&]<int I>(Index<I>) {
      made = shuffle<transposed_lane<Rows, Columns, Target, I + 1>>(made, matrix[I + 1]);
    });
    return made;
  });
}

// In memory, the fields of each lane's state lie together.
template <class T, int Fields>
States<T, Fields> load_states(const void* from, int count) {
  return transposed<kLanes<T>, Fields>(make_array<Fields>([&]<int I>(Index<I>) {
    const int lanes = Fields == 1 ? count : clamp(Fields * count - I * kLanes<T>, 0, kLanes<T>);
    return load_first(static_cast<const T*>(from) + I * kLanes<T>, lanes, Vector<T>{});
  }));
}

template <class V, int Fields>
void store_states(void* to, int count, const Array<V, Fields>& states) {
  using T = ElementOf<V>;
  const Array<V, Fields> parts = transposed<Fields, kLanes<T>>(states);
  for_each_index<Fields>([&]<int I>(Index<I>) {
    const int lanes = Fields == 1 ? count : clamp(Fields * count - I * kLanes<T>, 0, kLanes<T>);
    store_first(static_cast<T*>(to) + I * kLanes<T>, lanes, parts[I]);
  });
}

}  // namespace monofold::detail::cpu::simd
