// Scans the rows of a tile whose inputs are staged. An operator's index is the entry's number.
#pragma once

#include <monofold/detail/scan/tree.cuh>
#include <monofold/detail/segments/fold_tile.cuh>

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

// Whether the row has entries from this rank on. Groups of lanes shuffle, and so keep in step.
template <int Lanes>
MONOFOLD_DEVICE bool reaches(const Row& row, int rank) {
  if constexpr (Lanes == 1) return row.length > rank;
  return ballot(row.length > rank) != 0;
}

// Each group of `Lanes` lanes scans a row, or a subrow that has so many entries `behind` it, whose
// siblings for_each_sibling(visit) lists. Calls write(row, place, state, count) for each entry.
template <int Lanes, bool Exclusive, class Op, class Staged, class Siblings, class Write>
MONOFOLD_DEVICE void scan_row(const Op& op, const Staged& tile, const Row& row, int64_t behind,
                              const Siblings& for_each_sibling, const Write& write) {
  using State = typename Op::State;
  constexpr int kStep = Lanes * kRaggedRun;
  State even_step = op.identity();
  State first_pair = op.identity();
  MONOFOLD_NO_UNROLL
  for (int step = 0; Lanes == kWarpSize ? step < 1 : reaches<Lanes>(row, step * kStep); ++step) {
    const int rank = step * kStep + (lane_index() & (Lanes - 1)) * kRaggedRun;
    const int count = row.length - rank;
    const int place = count > 0 ? row.begin + rank : 0;
    const auto scanned = scan_run(op, tile.run_at(place), tile.origin() + place);

    Prefixes<Op, kRaggedRun, Exclusive> prefixes(op, scanned);
    const auto take_in = [&](const State& sibling) { prefixes.take_in(sibling); };
    LaneSiblings<Op, floor_log2(Lanes)> lanes;
    const State total = lanes.sweep(op, scanned[kRaggedRun - 1], ChunkEnds<State, false>{}, 0, 0);
    lanes.for_each(take_in);
    if (step & 1) take_in(even_step);
    if (step & 2) take_in(first_pair);
    if (step == 1) first_pair = op.combine(even_step, total);
    even_step = total;
    for_each_sibling(take_in);

    if (count <= 0) continue;
    const CountMask entries = CountMask::of(min(count, kRaggedRun));
    MONOFOLD_UNROLL
    for (int i = 0; i < kRaggedRun; ++i) {
      if (i < entries)
        write(row, place + i, prefixes.states()[i], prefixes.count_at(behind + rank) + i);
    }
  }
}

// Calls start(row) from one thread for each row that starts in the tile, and write as above.
template <bool Exclusive, class Op, class Staged, class Start, class Write>
MONOFOLD_DEVICE void scan_tile(const Op& op, const Staged& tile, const Scratch& scratch,
                               int columns, int column, const Start& start, const Write& write) {
  const auto none = [](const auto& /*visit*/) {};
  tile.for_each_short_row([&](const Row& row) {
    start(row);
    scan_row<1, Exclusive>(op, tile, row, 0, none, write);
  });

  const TileNodes nodes(op, tile);
  if (tile.has_long_rows()) {
    fold_subrows(op, tile);
    tile.for_each_long_row([&](const LongRow& row) {
      if (lane_index() == 0 && nodes.rank(row, row.begin) == 0) start(row);
      nodes.link(row, {scratch, row.start, columns, column}, true);
    });
  }
  tile.template for_each_group_row<Listing::medium_rows>([&](const Row& row, int /*node*/) {
    if (row.length > 0 && lane_index() % kGroupLanes == 0) start(row);
    scan_row<kGroupLanes, Exclusive>(op, tile, row, 0, none, write);
  });
  if (!tile.has_long_rows()) return;

  sync_block();
  tile.for_each_subrow([&](const LongRow& row, const Row& subrow, int g) {
    scan_row<kWarpSize, Exclusive>(
        op, tile, subrow, nodes.rank(row, subrow.begin),
        [&](const auto& visit) { nodes.for_each_sibling(row, g, visit); }, write);
  });
}

}  // namespace monofold::detail::cuda
