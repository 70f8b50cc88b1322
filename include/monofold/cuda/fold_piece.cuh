// Folds the rows of a piece whose inputs are staged. An operator's index is the entry's number.
#pragma once

#include <monofold/cuda/row_nodes.cuh>

namespace monofold::detail::cuda {

// Whether the row has entries from this rank on. Teams of lanes shuffle, and so keep in step.
template <int Lanes>
MONOFOLD_DEVICE bool reaches(const Row& row, int rank) {
  if constexpr (Lanes == 1) return row.length > rank;
  return ballot(row.length > rank) != 0;
}

template <int Lanes>
inline constexpr int kStepsOf = Lanes == kWarpSize ? 1 : kPieceSteps;

// The first of each team of `Lanes` lanes gets the fold of its row.
template <int Lanes, class Op, class Staged>
MONOFOLD_DEVICE typename Op::State fold_row(const Op& op, const Staged& piece, const Row& row) {
  constexpr int kStep = Lanes * kPieceRun;
  auto first_pair = op.identity();
  auto pair = op.identity();
  MONOFOLD_UNROLL
  for (int step = 0; step < kStepsOf<Lanes>; ++step) {
    if ((step > 0 || Lanes == 1) && !reaches<Lanes>(row, step * kStep)) break;
    const int rank = step * kStep + (lane_index() & (Lanes - 1)) * kPieceRun;
    auto state = op.identity();
    if (rank < row.length) {
      const int place = row.begin + rank;
      state = fold_run(op, piece.run_at(place), min(row.length - rank, kPieceRun),
                       piece.origin() + place);
    }
    const int left = row.length - step * kStep;
    state = fold_lanes<Lanes>(op, state, (left + kPieceRun - 1) >> floor_log2(kPieceRun));
    if (left > 0) pair = step % 2 == 1 ? op.combine(pair, state) : state;
    if (step < 2) first_pair = pair;
  }
  return kStepsOf<Lanes> > 2 && row.length > 2 * kStep ? op.combine(first_pair, pair) : pair;
}

// Gives each node its grain's total.
template <class Op, class Staged>
MONOFOLD_DEVICE void fold_grains(const Op& op, const Staged& piece) {
  piece.for_each_grain([&](const LongRow& row, int g) {
    const auto total = fold_row<kWarpSize>(op, piece, row.grain(g));
    if (lane_index() == 0) PieceNodes(op, piece).at(row, g) = total;
  });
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

// Calls finish(long_row, total, length) from one thread, for each long row that ends here.
template <class Op, class Staged, class Finish>
MONOFOLD_DEVICE void fold_long_rows(const Op& op, const Staged& piece, const Scratch& scratch,
                                    int columns, int column, const Finish& finish) {
  fold_grains(op, piece);
  const PieceNodes nodes(op, piece);
  piece.for_each_long_row([&](const LongRow& row) {
    auto total = op.identity();
    if (row.is_cut) {
      nodes.link(row, {scratch, row.start, columns, column}, !row.continues);
      if (row.continues) return;
      total = nodes.total(row);
    } else {
      total = fold_nodes(op, piece, row);
    }
    if (lane_index() == 0) finish(row, total, nodes.rank(row, row.begin + row.length));
  });
}

// Calls finish(row, total, length) from one thread, for each row that ends in the piece.
template <class Op, class Staged, class Finish>
MONOFOLD_DEVICE void fold_piece(const Op& op, const Staged& piece, const Scratch& scratch,
                                int columns, int column, const Finish& finish) {
  const auto finish_row = [&](const Row& row, const typename Op::State& total, int64_t length) {
    finish(piece.first_row() + row.number, total, length);
  };
  piece.for_each_short_row(
      [&](const Row& row) { finish_row(row, fold_row<1>(op, piece, row), row.length); });
  if (piece.has_long_rows()) fold_long_rows(op, piece, scratch, columns, column, finish_row);
  piece.for_each_medium_row([&](const Row& row) {
    const auto total = fold_row<kTeamLanes>(op, piece, row);
    if (row.length > 0 && lane_index() % kTeamLanes == 0) finish_row(row, total, row.length);
  });
}

}  // namespace monofold::detail::cuda
