// Folds the rows of a tile whose inputs are staged. An operator's index is the entry's number.
#pragma once

#include <monofold/detail/segments/row_nodes.cuh>

namespace monofold::detail::cuda {

// A count from 1 to 32 as a mask of that many low bits, so that one instruction sets the predicates
// `i < count` for seven values of i.
struct CountMask {
  uint32_t bits;

  MONOFOLD_DEVICE static CountMask of(int count) { return {~0U >> (32 - count)}; }
  MONOFOLD_DEVICE friend bool operator<(int i, CountMask count) {
    return (count.bits & 1U << i) != 0;
  }
};

// A thread's fold of up to kRaggedSteps runs, or the identity if the row's length is not positive.
template <class Op, class Staged>
MONOFOLD_DEVICE typename Op::State fold_short_row(const Op& op, const Staged& tile,
                                                  const Row& row) {
  if (row.length <= 0) return op.identity();
  const CountMask length = CountMask::of(row.length);
  return fold_unrolled<kRaggedSteps>(op, ceil_div(row.length, kRaggedRun), [&](int step) {
    const int rank = step * kRaggedRun;
    const auto run = tile.run_at(row.begin + rank);
    const int64_t index = tile.origin() + row.begin + rank;
    if constexpr (requires { op.fold_run(run, 1, index); }) {
      return op.fold_run(run, min(row.length - rank, kRaggedRun), index);
    } else {
      return fold_unrolled<kRaggedRun>(op, CountMask{length.bits >> rank},
                                       [&](int i) { return lift(op, run[i], index + i); });
    }
  });
}

// The first lane of each group gets the fold of its row. Lanes take as few runs each as the warp's
// longest row allows.
template <class Op, class Staged>
MONOFOLD_DEVICE typename Op::State fold_group_row(const Op& op, const Staged& tile,
                                                  const Row& row) {
  int height = floor_log2(kRaggedRun);
  MONOFOLD_UNROLL
  for (int most = kGroupLanes * kRaggedRun; most < kSubrowLength; most *= 2) {
    height += ballot(row.length > most) != 0 ? 1 : 0;
  }
  const int rank = (lane_index() & (kGroupLanes - 1)) << height;
  const Row share{row.number, row.begin + rank, min(row.length - rank, 1 << height)};
  return fold_lanes<kGroupLanes>(op, fold_short_row(op, tile, share),
                                 ((row.length - 1) >> height) + 1);
}

// Gives each node its subrow's total, and calls finish(row, total, length) from one thread for each
// medium row.
template <Listing Which, class Op, class Staged, class Finish>
MONOFOLD_DEVICE void fold_in_groups(const Op& op, const Staged& tile, const Finish& finish) {
  tile.template for_each_group_row<Which>([&](const Row& row, int node) {
    const auto total = fold_group_row(op, tile, row);
    if (row.length == 0 || lane_index() % kGroupLanes != 0) return;
    if constexpr (Which == Listing::all_but_cut_subrows) {
      if (node < 0) return finish(row, total, row.length);
    }
    TileNodes(op, tile).at(node) = total;
  });
}

template <Listing Which = Listing::subrows, class Op, class Staged>
MONOFOLD_DEVICE void fold_subrows(const Op& op, const Staged& tile) {
  fold_in_groups<Which>(op, tile, nullptr);
  sync_block();
}

// After fold_subrows: lane 0 of a warp gets the total of a long row that lies wholly in the tile.
template <class Op, class Staged>
MONOFOLD_DEVICE typename Op::State fold_nodes(const Op& op, const Staged& tile,
                                              const LongRow& row) {
  const auto mine =
      lane_index() < row.subrows() ? TileNodes(op, tile).at(row, lane_index()) : op.identity();
  return fold_lanes<ceil_pow2(Staged::kCapacity / kSubrowLength)>(op, mine, row.subrows());
}

// After fold_subrows: a warp publishes a cut row's nodes, or calls finish(row, total, length) from
// one thread if the row ends in this tile.
template <class Op, class Staged, class Finish>
MONOFOLD_DEVICE void fold_cut_row(const Op& op, const Staged& tile, const LongRow& row,
                                  const Scratch& scratch, int columns, int column,
                                  const Finish& finish) {
  const TileNodes nodes(op, tile);
  nodes.link(row, {scratch, row.start, columns, column}, !row.continues);
  if (row.continues) return;
  const auto total = nodes.total(row);
  if (lane_index() == 0) finish(row, total, nodes.rank(row, row.begin + row.length));
}

// Calls finish(row, total, length) from one thread, for each row that ends in the tile.
template <class Op, class Staged, class Finish>
MONOFOLD_DEVICE void fold_tile(const Op& op, const Staged& tile, const Scratch& scratch,
                               int columns, int column, const Finish& finish) {
  const auto finish_row = [&](const Row& row, const typename Op::State& total, int64_t length) {
    finish(tile.first_row() + row.number, total, length);
  };
  // Publish early and wait late, so that few blocks stall on the one before.
  const auto link_if = [&](bool continues) {
    if (warp_index() >= Staged::kCutRows) return;
    const LongRow& row = tile.long_row(warp_index());
    if (row.length == 0 || row.continues != continues) return;
    fold_cut_row(op, tile, row, scratch, columns, column, finish_row);
  };
  fold_in_groups<Listing::cut_subrows>(op, tile, nullptr);
  tile.for_each_short_row(
      [&](const Row& row) { finish_row(row, fold_short_row(op, tile, row), row.length); });
  link_if(true);
  fold_in_groups<Listing::all_but_cut_subrows>(op, tile, finish_row);
  if (tile.long_row_count() > Staged::kCutRows) {
    sync_block();
    MONOFOLD_NO_UNROLL
    for (int i = Staged::kCutRows + Staged::kWarps - 1 - warp_index(); i < tile.long_row_count();
         i += Staged::kWarps) {
      const LongRow& row = tile.long_row(i);
      const auto total = fold_nodes(op, tile, row);
      if (lane_index() == 0) finish_row(row, total, row.length);
    }
  }
  link_if(false);
}

}  // namespace monofold::detail::cuda
