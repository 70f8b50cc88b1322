// Folds ragged rows of many columns. An entry is then a line of states, one for each column.
#pragma once

#include "segments/cpu_row_blocks.hpp"

namespace monofold::detail::cpu {

// For any operator. Calls lift(entry, first, count, states) for some columns of each of the block's
// entries, and then store(row, first, count, totals). Entries and rows count from the block's.
template <class Lift, class Store>
void fold_lines(const Problem& problem, const BlockLoops& loops, const RowBlock& block,
                int64_t first, int64_t end, const Lift& lift, const Store& store) {
  constexpr int kLineBytes = 4096;
  constexpr int kEmpty[kBlock + 1] = {};
  // The subtrees that have no right sibling yet.
  alignas(64) char waiting[floor_log2(kSubrowLength) + 1][kLineBytes];
  const int most = min(kLineBytes / problem.op.state_bytes, kBlock);
  for (; first < end; first += most) {
    const auto count = static_cast<int>(min<int64_t>(end - first, most));
    for (int row = 0; row < block.rows; ++row) {
      const int length = block.bounds[row + 1] - block.bounds[row];
      if (length == 0) loops.fold(problem, waiting[0], kEmpty, count, waiting[0]);
      for (int i = 0, top = 0; i < length; ++i, ++top) {
        lift(block.bounds[row] + i, first, count, waiting[top]);
        for (int bits = i + 1 < length ? i : -1; (bits & 1) != 0 && top > 0; bits >>= 1, --top)
          loops.combine(problem, count, waiting[top - 1], waiting[top]);
      }
      store(row, first, count, waiting[0]);
    }
  }
}

}  // namespace monofold::detail::cpu
