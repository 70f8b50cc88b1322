// What the plan of a scan tells its kernel.
#pragma once

#include <monofold/plan/tilings.hpp>

namespace monofold::detail {

// Tiles of a scan exchange totals in groups of one for each lane of a warp.
inline constexpr int kScanDigitBits = 5;
inline constexpr int kScanLevels = 12;

struct ScanTiling {
  // The totals of the whole subtrees before and after this chunk, by height.
  const void* carry_in;
  void* carry_out;
  int prefetch_tiles;
  uint32_t back_off_nanoseconds;
};

// Where level `level` of a scan's totals starts, in slots. Level l has a slot for every 32^l tiles.
MONOFOLD_INLINE constexpr int64_t first_slot(int level, int64_t tiles) {
  return level == 0 ? 0 : tiles + (level - 1) * ((tiles >> kScanDigitBits) + 2);
}

}  // namespace monofold::detail
