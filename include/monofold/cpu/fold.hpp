// The tree order over ranges in host memory.
#pragma once

#include <monofold/core/tree.hpp>
#include <monofold/cpu/blocks.hpp>

#include <cstring>

namespace monofold::detail::cpu {

inline constexpr int kMaxHeight = 63;

// 1 <= count <= kBlock.
template <class Op>
typename Op::State fold_block(const Op& op, const typename Op::Input* inputs, int count,
                              int64_t index) {
  constexpr int kRun = 16;
  using Run = Array<typename Op::Input, kRun>;
  typename Op::State totals[kBlock / kRun];
  totals[0] = op.identity();  // overwritten, which compilers cannot tell
  int runs = 0;
  for (; (runs + 1) * kRun <= count; ++runs) {
    Run run;
    std::memcpy(&run, inputs + runs * kRun, sizeof(run));
    totals[runs] = fold_run(op, run, kRun, index + runs * kRun);
  }
  if (const int first = runs * kRun; first < count) {
    totals[runs++] = fold_unrolled<kRun>(
        op, count - first, [&](int i) { return lift(op, inputs[first + i], index + first + i); });
  }
  return fold_unrolled<kBlock / kRun>(op, runs, [&](int i) { return totals[i]; });
}

// Folds `count` >= 1 elements of a line from `first` on. Its element 0 has index `first_index`.
template <class Op>
typename Op::State fold_range(const Op& op, const Blocks<Op>& blocks, const Line& line,
                              int64_t first, int64_t count, int64_t first_index) {
  typename Op::Input buffer[kBlock];
  const auto fold_one_block = [&](int64_t block) {
    const int64_t start = first + block * kBlock;
    const auto length = static_cast<int>(min<int64_t>(kBlock, first + count - start));
    return fold_block(op, blocks.read(line, start, length, buffer), length, first_index + start);
  };
  if (count <= kBlock) return fold_one_block(0);
  return fold_in_turn<kMaxHeight>(op, ceil_div(count, kBlock), fold_one_block);
}

// The totals of the whole subtrees that make up the first `count` elements of a sequence: one for
// each set bit of `count`. They are the left siblings of the next element.
template <class Op>
struct Subtrees {
  using State = typename Op::State;

  State* by_height;
  int64_t count;

  // `count` is a multiple of 2^height.
  void append(const Op& op, State total, int height) {
    const int64_t before = count;
    count += int64_t{1} << height;
    for (; before >> height & 1; ++height) total = op.combine(by_height[height], total);
    by_height[height] = total;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int64_t bits = count; bits != 0; bits &= bits - 1) {
      visit(by_height[__builtin_ctzll(static_cast<uint64_t>(bits))]);
    }
  }
};

// The height of the largest subtree that starts at `position` and has at most `limit` elements.
inline int subtree_height(int64_t position, int64_t limit) {
  return __builtin_ctzll(static_cast<uint64_t>(position | floor_pow2(limit)));
}

}  // namespace monofold::detail::cpu
