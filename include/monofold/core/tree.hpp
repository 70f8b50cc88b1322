// The tree order within one thread. The fold of n values is the fold of the first 2^k, for the
// largest 2^k < n, combined with the fold of the rest. A missing operand is skipped, never padded.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/core/operator.hpp>

namespace monofold::detail {

// The fold of leaf(0) to leaf(count - 1), fully unrolled; 1 <= count <= N.
MONOFOLD_EITHER_SIDE
template <int N, int First = 0, class Op, class Count, class Leaf>
MONOFOLD_INLINE typename Op::State fold_unrolled(const Op& op, Count count, const Leaf& leaf) {
  if constexpr (N == 1) {
    return leaf(First);
  } else {
    constexpr int kLeft = floor_pow2(N - 1);
    auto state = fold_unrolled<kLeft, First>(op, count, leaf);
    if (First + kLeft < count) {
      state = op.combine(state, fold_unrolled<N - kLeft, First + kLeft>(op, count, leaf));
    }
    return state;
  }
}

// The fold of the first `count` elements of a run whose first element has the given index.
template <int N, class Op>
MONOFOLD_INLINE typename Op::State fold_run(const Op& op, const Array<typename Op::Input, N>& run,
                                            int count, int64_t index) {
  if constexpr (requires { op.fold_run(run, count, index); }) {
    return op.fold_run(run, count, index);
  } else {
    return fold_unrolled<N>(op, count, [&](int i) { return lift(op, run[i], index + i); });
  }
}

// A loop that indexes an array takes it out of a GPU's registers. A copy spares the original that.
template <class T, int N>
MONOFOLD_INLINE Array<T, N> copy_for_loop(const Array<T, N>& items) {
  Array<T, N> copy;
  MONOFOLD_UNROLL
  for (int i = 0; i < N; ++i) copy[i] = items[i];
  return copy;
}

// The folds of up to N states as they come, from one copy of combine.
template <class Op, int N>
class RunningFold {
  using State = typename Op::State;

 public:
  // `count` have come before. If the fold so far is not `wanted`, the result means nothing.
  MONOFOLD_INLINE State append(const Op& op, int count, State state, bool wanted = true) {
    const int closed = count_trailing_ones(count);
    MONOFOLD_NO_UNROLL
    for (int height = 0; height <= closed || (wanted && count >> height != 0); ++height) {
      if (height == closed) subtrees_[height] = state;
      if (count >> height & 1) state = op.combine(subtrees_[height], state);
    }
    return state;
  }

 private:
  State subtrees_[floor_log2(N) + 1];
};

// As fold_run in little code and few registers, for runs that are rare.
template <class Op, int N>
MONOFOLD_INLINE typename Op::State fold_in_loop(const Op& op,
                                                const Array<typename Op::Input, N>& run, int count,
                                                int64_t index) {
  const auto inputs = copy_for_loop(run);
  RunningFold<Op, N> fold;
  typename Op::State state{};
  MONOFOLD_NO_UNROLL
  for (int i = 0; i < count; ++i) {
    state = fold.append(op, i, lift(op, inputs[i], index + i), i + 1 == count);
  }
  return state;
}

// The fold of leaf(0) to leaf(count - 1), each called once, in order; 1 <= count <= 2^Height.
// The subtrees that wait for a right sibling are the set bits of the loop counter.
MONOFOLD_EITHER_SIDE
template <int Height, int BusyLevels = 4, class Op, class Count, class Leaf>
MONOFOLD_INLINE typename Op::State fold_in_turn(const Op& op, Count count, const Leaf& leaf) {
  using State = typename Op::State;
  if constexpr (AnyOrder<Op>) {
    State state = op.identity();
    MONOFOLD_NO_UNROLL
    for (Count i = 0; i < count; ++i) state = op.combine(state, leaf(i));
    return state;
  } else {
    // The busy low levels are indexed by constants only, which keeps them in registers.
    constexpr int kLow = min(Height, BusyLevels);
    State low[kLow] = {};
    State high[max(Height - kLow, 1)];
    MONOFOLD_NO_UNROLL
    for (Count i = 0;; ++i) {
      const bool last = i == count - 1;
      State state = leaf(i);
      bool rising = true;
      MONOFOLD_UNROLL
      for (int h = 0; h < kLow; ++h) {
        if (rising && (i >> h & 1)) {
          state = op.combine(low[h], state);
        } else if (rising && !last) {
          low[h] = state;
          rising = false;
        }
      }
      if (!rising) continue;
      if (Height == kLow) return state;
      int h = 0;
      MONOFOLD_NO_UNROLL
      for (Count bits = i >> kLow; last ? bits != 0 : (bits & 1) != 0; bits >>= 1, ++h) {
        if (bits & 1) state = op.combine(high[h], state);
      }
      if (last) return state;
      high[h] = state;
    }
  }
}

}  // namespace monofold::detail
