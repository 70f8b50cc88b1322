// Finds a tile's left siblings among the tiles before it, in one pass.
//
// A tile's number is read as digits of five bits. Level l holds the totals of aligned groups of
// 32^l tiles, each published by the group's last tile. A tile reads the earlier members of its
// group on each level, so it waits only for totals, never for another tile's prefix: there is no
// chain.
#pragma once

#include <monofold/detail/scan/slots.cuh>
#include <monofold/detail/scan/tilings.hpp>
#include <monofold/detail/scan/tree.cuh>

namespace monofold::detail::cuda {

template <class Op, int TileHeight>
struct LookBack {
  using State = typename Op::State;

  Slots<State> slots;
  int tiles;  // of this sequence, in this launch
  // Counted from the start of the whole sequence.
  int64_t first_tile;
  int64_t tile;

  // Called by all `Warps` warps, with the tile's total in every lane of warp 0. Lists the tile's
  // count_ones(tile) siblings, lowest first.
  template <int Warps, class Ends>
  MONOFOLD_DEVICE void find_siblings(const Op& op, State total, const Ends& ends,
                                     State* siblings) const {
    // Later tiles wait for the totals that this tile completes, so warp 0 publishes those first.
    const int closed_levels = count_trailing_ones(tile) / kScanDigitBits;
    if (warp_index() == 0) {
      for (int level = 0;; ++level) {
        if (lane_index() == 0 && tiles > 1) slots.publish(slot(level, node(level)), total);
        if (level == closed_levels) break;
        total = sweep_level(op, level, total, ends, siblings);
      }
    }
    for (int level = closed_levels + (warp_index() + Warps - 1) % Warps;
         level < kScanLevels && node(level) != 0; level += Warps) {
      sweep_level(op, level, op.identity(), ends, siblings);
    }
  }

 private:
  MONOFOLD_DEVICE int64_t node(int level) const { return tile >> (level * kScanDigitBits); }

  // Negative for a node that ends before this launch's first tile.
  MONOFOLD_DEVICE int64_t place(int level, int64_t number) const {
    return number - (first_tile >> (level * kScanDigitBits));
  }

  MONOFOLD_DEVICE int64_t slot(int level, int64_t number) const {
    return first_slot(level, tiles) + place(level, number);
  }

  // Lists the siblings on one level. If this tile closes its group, returns the group's total.
  template <class Ends>
  MONOFOLD_DEVICE State sweep_level(const Op& op, int level, State total, const Ends& ends,
                                    State* siblings) const {
    const auto digit = static_cast<int>(node(level) & (kWarpSize - 1));
    const int64_t mine = node(level) - digit + lane_index();
    if (lane_index() < digit && place(level, mine) >= 0) {
      total = slots.template await<1>(slot(level, mine), 1)[0];
    }

    const int height = TileHeight + level * kScanDigitBits;
    LaneSiblings<Op, kScanDigitBits> found;
    // Lanes above this tile's digit are not needed, so an expensive combine skips their levels.
    const bool stops_early = HasPlainRuns<Op> && kSame<Ends, ChunkEnds<State, false>>;
    total = found.sweep(op, total, ends, height, mine << height,
                        stops_early ? floor_log2(digit) + 1 : kScanDigitBits);
    const int64_t lower_digits = tile - (node(level) << (level * kScanDigitBits));
    if (lane_index() == digit) found.list(siblings + count_ones(lower_digits));
    return total;
  }
};

}  // namespace monofold::detail::cuda
