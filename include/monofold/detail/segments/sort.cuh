// The two halves of a SortPass: counting each tile's digits, and then moving its elements.
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/segments/sort_pass.hpp>

namespace monofold::detail::cuda {

template <bool Moves>
struct SortTiles {
  using Arguments = SortPass;
  static constexpr int kMaxThreads = kSortWarps * kWarpSize;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& pass) {
    const int64_t tile = int64_t{block_index()} * kSortWarps + warp_index();
    if (tile >= pass.tiles) return;
    int64_t* next = shared<Array<int64_t, kSortWarps * kSortDigits>>().items;
    next += warp_index() * kSortDigits;
    for (int digit = lane_index(); digit < kSortDigits; digit += kWarpSize) {
      next[digit] = Moves ? pass.places[digit * pass.tiles + tile] : 0;
    }

    const int64_t end = min(pass.count, (tile + 1) * pass.tile_length);
    for (int64_t first = tile * pass.tile_length; first < end; first += kWarpSize) {
      const int64_t i = first + lane_index();
      const int64_t key = i < end ? pass.key(i) : 0;
      const int digit = pass.digit(key);
      const uint32_t equals = lanes_with(i < end ? digit : kSortDigits);
      const int rank = count_ones(equals & ((1U << lane_index()) - 1));
      sync_warp();
      const int64_t place = next[digit] + rank;
      sync_warp();
      if (i >= end) continue;
      if (rank == 0) next[digit] = place + count_ones(equals);
      if constexpr (Moves) pass.move(i, key, place);
    }

    if constexpr (!Moves) {
      sync_warp();
      for (int digit = lane_index(); digit < kSortDigits; digit += kWarpSize) {
        pass.places[digit * pass.tiles + tile] = next[digit];
      }
    }
  }

 private:
  MONOFOLD_DEVICE static uint32_t lanes_with(int digit) {
    uint32_t lanes = ~0U;
    MONOFOLD_UNROLL
    for (int bit = 0; bit <= kSortDigitBits; ++bit) {
      const bool is_set = (digit >> bit & 1) != 0;
      lanes &= ballot(is_set) ^ (is_set ? 0 : ~0U);
    }
    return lanes;
  }
};

}  // namespace monofold::detail::cuda
