// A state for each lane, as one vector for each of its fields.
#pragma once

#include <monofold/core/tree.hpp>

#include "cpu/simd/memory.hpp"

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

template <int Offset>
constexpr int every_other_lane(int lane, int /*lanes*/) {
  return 2 * lane + Offset;
}

template <int Half>
constexpr int lanes_in_turn(int lane, int lanes) {
  return lane % 2 * lanes + Half * lanes / 2 + lane / 2;
}

// In memory, the fields of each lane's state lie together.
template <class T, int Fields>
States<T, Fields> load_states(const void* from, int count) {
  static_assert(Fields <= 2);
  const auto part = [&](int i) {
    return load_first(static_cast<const T*>(from) + i * kLanes<T>,
                      clamp(Fields * count - i * kLanes<T>, 0, kLanes<T>), Vector<T>{});
  };
  if constexpr (Fields == 1) {
    return {load_first(from, count, Vector<T>{})};
  } else {
    return {shuffle<every_other_lane<0>>(part(0), part(1)),
            shuffle<every_other_lane<1>>(part(0), part(1))};
  }
}

template <class V, int Fields>
void store_states(void* to, int count, const Array<V, Fields>& states) {
  using T = ElementOf<V>;
  T* fields = static_cast<T*>(to);
  if constexpr (Fields == 1) {
    store_first(to, count, states[0]);
  } else if constexpr (Fields == 2) {
    for_each_index<2>([&]<int I>(Index<I>) {
      store_first(fields + I * kLanes<T>, clamp(2 * count - I * kLanes<T>, 0, kLanes<T>),
                  shuffle<lanes_in_turn<I>>(states[0], states[1]));
    });
  } else {
    for (int lane = 0; lane < count; ++lane) {
      for (int i = 0; i < Fields; ++i) *fields++ = states[i][lane];
    }
  }
}

}  // namespace monofold::detail::cpu::simd
