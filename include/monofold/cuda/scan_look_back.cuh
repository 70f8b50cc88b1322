// Finds a tile's left siblings among the tiles before it, in one pass.
//
// A tile's number is read as digits of five bits. Level l holds the totals of aligned groups of
// 32^l tiles, each published by the group's last tile. A tile reads the earlier members of its
// group on each level, so it waits only for totals, never for another tile's prefix: there is no
// chain.
//
// Waiting is safe because a GPU starts blocks in the order of their indices, and runs those that it
// has started to the end. CUB's scan relies on the same.
#pragma once

#include <monofold/cuda/scan_tree.cuh>
#include <monofold/plan/scan_tilings.hpp>

namespace monofold::detail::cuda {

// A tag that differs from that of every earlier launch with this scratch memory, which therefore
// needs no clearing. One thread of each block calls it; the last to do so starts the next launch.
MONOFOLD_DEVICE uint32_t draw_launch_tag(uint64_t* counter) {
  const uint64_t drawn = fetch_add(counter, uint64_t{1});
  const uint64_t tag = (drawn >> 32) + 1;
  if (static_cast<uint32_t>(drawn) == grid_size() - 1) store_relaxed(counter, tag << 32);
  return static_cast<uint32_t>(tag);
}

template <class Op, int TileHeight>
struct LookBack {
  using State = typename Op::State;

  uint64_t* slots;  // null if this is the only tile
  uint32_t tag;
  uint32_t back_off_nanoseconds;
  // Counted from the start of the whole sequence.
  int64_t first_tile;
  int64_t tile;

  // Called by all `Warps` warps, with the tile's total in every lane of warp 0. Lists the tile's
  // count_ones(tile) siblings, lowest first.
  template <int Warps, class Ends>
  MONOFOLD_DEVICE void find_siblings(const Op& op, State total, const Ends& ends,
                                     State* siblings) const {
    // Others wait for the groups that this tile closes, so one warp does nothing else first.
    const int closed_levels = count_trailing_ones(tile) / kScanDigitBits;
    if (warp_index() == 0) {
      for (int level = 0;; ++level) {
        if (lane_index() == 0 && slots != nullptr) publish(level, total);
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
  static constexpr int kWords = Words<State>::kCount;

  MONOFOLD_DEVICE int64_t node(int level) const { return tile >> (level * kScanDigitBits); }

  // Negative for a node that ends before this launch's first tile.
  MONOFOLD_DEVICE int64_t place(int level, int64_t number) const {
    return number - (first_tile >> (level * kScanDigitBits));
  }

  MONOFOLD_DEVICE uint64_t* slot(int level, int64_t number) const {
    return slots + (first_slot(level, grid_size()) + place(level, number)) * kWords;
  }

  // Every word carries the tag, so a state of any size needs no fence.
  MONOFOLD_DEVICE void publish(int level, const State& total) const {
    const auto packed = Words<State>::of(total);
    MONOFOLD_UNROLL
    for (int i = 0; i < kWords; ++i) {
      store_relaxed(slot(level, node(level)) + i, uint64_t{tag} << 32 | packed.words[i]);
    }
  }

  MONOFOLD_DEVICE State await(const uint64_t* words) const {
    Words<State> packed;
    while (true) {
      bool ready = true;
      MONOFOLD_UNROLL
      for (int i = 0; i < kWords; ++i) {
        const uint64_t word = load_relaxed(words + i);
        ready = ready && word >> 32 == tag;
        packed.words[i] = static_cast<uint32_t>(word);
      }
      if (ready) return packed.value();
      back_off(back_off_nanoseconds);
    }
  }

  // Lists the siblings on one level. If this tile closes its group, returns the group's total.
  template <class Ends>
  MONOFOLD_DEVICE State sweep_level(const Op& op, int level, State total, const Ends& ends,
                                    State* siblings) const {
    const auto digit = static_cast<int>(node(level) & (kWarpSize - 1));
    const int64_t mine = node(level) - digit + lane_index();
    if (lane_index() < digit && place(level, mine) >= 0) total = await(slot(level, mine));

    const int height = TileHeight + level * kScanDigitBits;
    LaneSiblings<Op, kScanDigitBits> found;
    total = found.sweep(op, total, ends, height, mine << height);
    const int64_t lower_digits = tile - (node(level) << (level * kScanDigitBits));
    if (lane_index() == digit) found.list(siblings + count_ones(lower_digits));
    return total;
  }
};

}  // namespace monofold::detail::cuda
