// Scans the rows of a piece whose inputs are staged. An operator's index is the entry's number.
#pragma once

#include <monofold/detail/scan/tree.cuh>
#include <monofold/detail/segments/fold_piece.cuh>

namespace monofold::detail::cuda {

// The scan of a run by itself. Elements past a row's end change no result before them.
template <class Op, int N>
MONOFOLD_DEVICE Array<typename Op::State, N> scan_run(const Op& op,
                                                      const Array<typename Op::Input, N>& run,
                                                      int64_t index) {
  Array<typename Op::State, N> states;
  MONOFOLD_UNROLL
  for (int i = 0; i < N; ++i) states[i] = lift(op, run[i], index + i);
  scan_in_registers(op, states);
  return states;
}

// Whether the row has entries from this rank on. Teams of lanes shuffle, and so keep in step.
template <int Lanes>
MONOFOLD_DEVICE bool reaches(const Row& row, int rank) {
  if constexpr (Lanes == 1) return row.length > rank;
  return ballot(row.length > rank) != 0;
}

// Each team of `Lanes` lanes scans a row, or a grain that has so many entries `behind` it, whose
// siblings for_each_sibling(visit) lists. Calls write(row, place, state, count) for each entry.
template <int Lanes, bool Exclusive, class Op, class Staged, class Siblings, class Write>
MONOFOLD_DEVICE void scan_row(const Op& op, const Staged& piece, const Row& row, int64_t behind,
                              const Siblings& for_each_sibling, const Write& write) {
  using State = typename Op::State;
  constexpr int kStep = Lanes * kPieceRun;
  State even_step = op.identity();
  State first_pair = op.identity();
  MONOFOLD_NO_UNROLL
  for (int step = 0; Lanes == kWarpSize ? step < 1 : reaches<Lanes>(row, step * kStep); ++step) {
    const int rank = step * kStep + (lane_index() & (Lanes - 1)) * kPieceRun;
    const int count = row.length - rank;
    const int place = count > 0 ? row.begin + rank : 0;
    const auto scanned = scan_run(op, piece.run_at(place), piece.origin() + place);

    Prefixes<Op, kPieceRun, Exclusive> prefixes(op, scanned);
    const auto take_in = [&](const State& sibling) { prefixes.take_in(sibling); };
    LaneSiblings<Op, floor_log2(Lanes)> lanes;
    const State total = lanes.sweep(op, scanned[kPieceRun - 1], ChunkEnds<State, false>{}, 0, 0);
    lanes.for_each(take_in);
    if (step & 1) take_in(even_step);
    if (step & 2) take_in(first_pair);
    if (step == 1) first_pair = op.combine(even_step, total);
    even_step = total;
    for_each_sibling(take_in);

    if (count <= 0) continue;
    const Tally entries = Tally::of(min(count, kPieceRun));
    MONOFOLD_UNROLL
    for (int i = 0; i < kPieceRun; ++i) {
      if (i < entries)
        write(row, place + i, prefixes.states()[i], prefixes.count_at(behind + rank) + i);
    }
  }
}

// Calls start(row) from one thread for each row that starts in the piece, and write as above.
template <bool Exclusive, class Op, class Staged, class Start, class Write>
MONOFOLD_DEVICE void scan_piece(const Op& op, const Staged& piece, const Scratch& scratch,
                                int columns, int column, const Start& start, const Write& write) {
  const auto none = [](const auto& /*visit*/) {};
  piece.for_each_short_row([&](const Row& row) {
    start(row);
    scan_row<1, Exclusive>(op, piece, row, 0, none, write);
  });

  const PieceNodes nodes(op, piece);
  if (piece.has_long_rows()) {
    fold_grains(op, piece);
    piece.for_each_long_row([&](const LongRow& row) {
      if (lane_index() == 0 && nodes.rank(row, row.begin) == 0) start(row);
      nodes.link(row, {scratch, row.start, columns, column}, true);
    });
  }
  piece.template for_each_team_row<Listing::medium_rows>([&](const Row& row, int /*node*/) {
    if (row.length > 0 && lane_index() % kTeamLanes == 0) start(row);
    scan_row<kTeamLanes, Exclusive>(op, piece, row, 0, none, write);
  });
  if (!piece.has_long_rows()) return;

  sync_block();
  piece.for_each_grain([&](const LongRow& row, const Row& grain, int g) {
    scan_row<kWarpSize, Exclusive>(
        op, piece, grain, nodes.rank(row, grain.begin),
        [&](const auto& visit) { nodes.for_each_sibling(row, g, visit); }, write);
  });
}

}  // namespace monofold::detail::cuda
