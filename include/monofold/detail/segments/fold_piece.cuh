// Folds the rows of a piece whose inputs are staged. An operator's index is the entry's number.
#pragma once

#include <monofold/detail/segments/row_nodes.cuh>

namespace monofold::detail::cuda {

// A count from 1 to 32, as so many set bits. One instruction then compares it with seven numbers.
struct Tally {
  uint32_t bits;

  MONOFOLD_DEVICE static Tally of(int count) { return {~0U >> (32 - count)}; }
  MONOFOLD_DEVICE friend bool operator<(int i, Tally count) { return (count.bits & 1U << i) != 0; }
};

// A thread's fold of up to kPieceSteps runs, or the identity if the row's length is not positive.
template <class Op, class Staged>
MONOFOLD_DEVICE typename Op::State fold_short_row(const Op& op, const Staged& piece,
                                                  const Row& row) {
  if (row.length <= 0) return op.identity();
  const Tally length = Tally::of(row.length);
  return fold_unrolled<kPieceSteps>(op, ceil_div(row.length, kPieceRun), [&](int step) {
    const int rank = step * kPieceRun;
    const auto run = piece.run_at(row.begin + rank);
    const int64_t index = piece.origin() + row.begin + rank;
    if constexpr (requires { op.fold_run(run, 1, index); }) {
      return op.fold_run(run, min(row.length - rank, kPieceRun), index);
    } else {
      return fold_unrolled<kPieceRun>(op, Tally{length.bits >> rank},
                                      [&](int i) { return lift(op, run[i], index + i); });
    }
  });
}

// The first lane of each team gets the fold of its row. Lanes take as few runs each as the warp's
// longest row allows.
template <class Op, class Staged>
MONOFOLD_DEVICE typename Op::State fold_team_row(const Op& op, const Staged& piece,
                                                 const Row& row) {
  int height = floor_log2(kPieceRun);
  MONOFOLD_UNROLL
  for (int most = kTeamLanes * kPieceRun; most < kGrain; most *= 2) {
    height += ballot(row.length > most) != 0 ? 1 : 0;
  }
  const int rank = (lane_index() & (kTeamLanes - 1)) << height;
  const Row share{row.number, row.begin + rank, min(row.length - rank, 1 << height)};
  return fold_lanes<kTeamLanes>(op, fold_short_row(op, piece, share),
                                ((row.length - 1) >> height) + 1);
}

// Gives each node its grain's total, and calls finish(row, total, length) from one thread for each
// medium row.
template <Listing Which, class Op, class Staged, class Finish>
MONOFOLD_DEVICE void fold_in_teams(const Op& op, const Staged& piece, const Finish& finish) {
  piece.template for_each_team_row<Which>([&](const Row& row, int node) {
    const auto total = fold_team_row(op, piece, row);
    if (row.length == 0 || lane_index() % kTeamLanes != 0) return;
    if constexpr (Which == Listing::all_but_cut_grains) {
      if (node < 0) return finish(row, total, row.length);
    }
    PieceNodes(op, piece).at(node) = total;
  });
}

template <Listing Which = Listing::grains, class Op, class Staged>
MONOFOLD_DEVICE void fold_grains(const Op& op, const Staged& piece) {
  fold_in_teams<Which>(op, piece, nullptr);
  sync_block();
}

// After that, lane 0 of a warp gets the total of a long row that is not cut.
template <class Op, class Staged>
MONOFOLD_DEVICE typename Op::State fold_nodes(const Op& op, const Staged& piece,
                                              const LongRow& row) {
  const auto mine =
      lane_index() < row.grains() ? PieceNodes(op, piece).at(row, lane_index()) : op.identity();
  return fold_lanes<ceil_pow2(Staged::kCapacity / kGrain)>(op, mine, row.grains());
}

// After it too, a warp hands on a cut row's nodes, or calls finish(row, total, length) from one
// thread if the row ends here.
template <class Op, class Staged, class Finish>
MONOFOLD_DEVICE void fold_cut_row(const Op& op, const Staged& piece, const LongRow& row,
                                  const Scratch& scratch, int columns, int column,
                                  const Finish& finish) {
  const PieceNodes nodes(op, piece);
  nodes.link(row, {scratch, row.start, columns, column}, !row.continues);
  if (row.continues) return;
  const auto total = nodes.total(row);
  if (lane_index() == 0) finish(row, total, nodes.rank(row, row.begin + row.length));
}

// Calls finish(row, total, length) from one thread, for each row that ends in the piece.
template <class Op, class Staged, class Finish>
MONOFOLD_DEVICE void fold_piece(const Op& op, const Staged& piece, const Scratch& scratch,
                                int columns, int column, const Finish& finish) {
  const auto finish_row = [&](const Row& row, const typename Op::State& total, int64_t length) {
    finish(piece.first_row() + row.number, total, length);
  };
  // Nodes are handed on early and awaited late, so that few blocks wait for the one before.
  const auto link_if = [&](bool continues) {
    if (warp_index() >= Staged::kCutRows) return;
    const LongRow& row = piece.long_row(warp_index());
    if (row.length == 0 || row.continues != continues) return;
    fold_cut_row(op, piece, row, scratch, columns, column, finish_row);
  };
  fold_in_teams<Listing::cut_grains>(op, piece, nullptr);
  piece.for_each_short_row(
      [&](const Row& row) { finish_row(row, fold_short_row(op, piece, row), row.length); });
  link_if(true);
  fold_in_teams<Listing::all_but_cut_grains>(op, piece, finish_row);
  if (piece.long_row_count() > Staged::kCutRows) {
    sync_block();
    MONOFOLD_NO_UNROLL
    for (int i = Staged::kCutRows + Staged::kWarps - 1 - warp_index(); i < piece.long_row_count();
         i += Staged::kWarps) {
      const LongRow& row = piece.long_row(i);
      const auto total = fold_nodes(op, piece, row);
      if (lane_index() == 0) finish_row(row, total, row.length);
    }
  }
  link_if(false);
}

}  // namespace monofold::detail::cuda
