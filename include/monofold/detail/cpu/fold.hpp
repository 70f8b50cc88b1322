// The tree order over ranges in host memory.
#pragma once

#include <monofold/core/tree.hpp>
#include <monofold/detail/cpu/blocks.hpp>
#include <monofold/detail/plan/subtrees.hpp>

#include <cstring>

namespace monofold::detail::cpu {

inline constexpr int kMaxHeight = 63;

// The fold of `count` >= 1 states, which it overwrites.
template <class Op>
[[gnu::noinline]] typename Op::State fold_in_place(const Op& op, typename Op::State* states,
                                                   int count) {
  for (int width = 1; width < count; width *= 2) {
    for (int i = 0; i + width < count; i += 2 * width) {
      states[i] = op.combine(states[i], states[i + width]);
    }
  }
  return states[0];
}

// 1 <= count <= kBlock.
template <class Op>
typename Op::State fold_block(const Op& op, const typename Op::Input* inputs, int count,
                              int64_t index) {
  constexpr int kRun = 16;
  using Run = Array<typename Op::Input, kRun>;
  typename Op::State totals[kBlock / kRun];
  int runs = 0;
  for (; (runs + 1) * kRun <= count; ++runs) {
    Run run;
    std::memcpy(&run, inputs + runs * kRun, sizeof(run));
    totals[runs] = fold_run(op, run, kRun, index + runs * kRun);
  }
  if (const int first = runs * kRun; first < count) {
    typename Op::State rest[kRun];
    for (int i = first; i < count; ++i) rest[i - first] = lift(op, inputs[i], index + i);
    totals[runs++] = fold_in_place(op, rest, count - first);
  }
  return fold_in_place(op, totals, runs);
}

// Folds `count` >= 1 elements of a line from `first` on. Its element 0 has index `first_index`.
template <class Op>
typename Op::State fold_range(const Op& op, const Line& line, int64_t first, int64_t count,
                              int64_t first_index) {
  typename Op::Input buffer[kBlock];
  typename Op::State waiting[kMaxHeight];  // the subtrees that have no right sibling yet
  int depth = 0;
  for (int64_t block = 0;; ++block, first += kBlock, count -= kBlock) {
    const auto length = static_cast<int>(min<int64_t>(kBlock, count));
    auto state =
        fold_block(op, read_block(line, first, length, buffer), length, first_index + first);
    for (int closed = count == length ? depth : count_trailing_ones(block); closed > 0; --closed) {
      state = op.combine(waiting[--depth], state);
    }
    if (count == length) return state;
    waiting[depth++] = state;
  }
}

// The elements before a position make up one whole subtree for each of its set bits. They are the
// left siblings of the element there. Calls visit(height) for each, the lowest first.
template <class Visit>
void for_each_height(int64_t position, const Visit& visit) {
  for (; position != 0; position &= position - 1) {
    visit(__builtin_ctzll(static_cast<uint64_t>(position)));
  }
}

}  // namespace monofold::detail::cpu
