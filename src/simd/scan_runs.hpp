// What scans of rows and of columns share. A run of vectors is scanned by itself in registers, and
// then takes in each of the subtrees before it, the lowest first.
#pragma once

#include <monofold/detail/cpu/blocks.hpp>

#include "simd/states.hpp"

namespace monofold::detail::cpu::simd {

template <class Op>
struct ScanRuns {
  using T = typename Op::Element;
  using V = Vector<T>;
  using State = typename Op::State;
  // As many states as stay in registers.
  static constexpr int kRun = sizeof(State) == kBytes ? 8 : 2;

  // Scans the run, whose states are each scanned by themselves and have total(state) as their
  // total. Returns the total of all.
  template <int N, class Total>
  static State scan_run(const Op& op, Array<State, N>& run, const Total& total) {
    for_each_index<floor_log2(N)>([&]<int Level>(Index<Level>) {
      for_each_index<N>([&]<int I>(Index<I>) {
        constexpr int kHalf = 1 << Level;
        if constexpr ((I & kHalf) != 0) run[I] = op.combine(total(run[(I & -kHalf) - 1]), run[I]);
      });
    });
    return total(run[N - 1]);
  }

  template <int N, class Subtree>
  static void take_in(const Op& op, Array<State, N>& run, int64_t position,
                      const Subtree& subtree) {
    const auto take = [&](const State& sibling) {
      for_each_index<N>([&]<int I>(Index<I>) { run[I] = op.combine(sibling, run[I]); });
    };
    if constexpr (AnyOrder<Op>) {
      State all = op.identity();
      for_each_height(position, [&](int height) { all = op.combine(subtree(height), all); });
      take(all);
    } else {
      for_each_height(position, [&](int height) { take(subtree(height)); });
    }
  }

  // What an exclusive scan has at the position.
  template <class Subtree>
  static V result_before(const Op& op, int64_t position, const Subtree& subtree) {
    if (position == 0) return op.finish(op.identity());
    Array<State, 1> total = {subtree(__builtin_ctzll(static_cast<uint64_t>(position)))};
    take_in(op, total, position & (position - 1), subtree);
    return op.finish(total[0]);
  }

  // Joins the subtree that starts at the position with its left siblings. Returns its new height.
  template <class Subtree>
  static int close(const Op& op, State& total, int64_t position, int height,
                   const Subtree& subtree) {
    for (; (position >> height & 1) != 0; ++height) total = op.combine(subtree(height), total);
    return height;
  }
};

}  // namespace monofold::detail::cpu::simd
