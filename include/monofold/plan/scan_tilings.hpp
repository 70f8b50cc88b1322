// What the plan of a scan tells its kernel.
#pragma once

#include <monofold/core/divisor.hpp>
#include <monofold/plan/tilings.hpp>

namespace monofold::detail {

// Tiles of a scan exchange totals in groups of one for each lane of a warp.
inline constexpr int kScanDigitBits = 5;
inline constexpr int kScanLevels = 12;

struct ScanRowsTiling {
  // The totals of the whole subtrees before and after this chunk, by height.
  const void* carry_in;
  void* carry_out;
  Divisor tiles;  // for each row
  int row_slots;
  int prefetch_tiles;
  uint32_t back_off_nanoseconds;
};

// Where level `level` of a scan's totals starts, in slots. Level l has a slot for every 32^l tiles.
MONOFOLD_INLINE constexpr int64_t first_slot(int level, int64_t tiles) {
  return level == 0 ? 0 : tiles + (level - 1) * ((tiles >> kScanDigitBits) + 2);
}

inline constexpr int kScanTileThreads = 512;

// Who scans one sequence of a tile.
enum class Scanner { thread, block, grid };

// Threads stand side by side on different sequences, and one under the other on the same, with a
// run each. Blocks stand likewise: side by side on strips, and one under the other on parts.
struct ScanTilesTiling {
  Divisor across;
  int down;  // a power of two, if there are several parts
  Divisor strips;
  int parts;
  Divisor width;  // of a slab: the sequences along the fastest kept axis
  int strip_slots;
  int prefetch_blocks;
  uint32_t back_off_nanoseconds;
  // In shared memory, in bytes. The outputs' stages lie over the inputs'.
  int stage_at[kMaxOperands];
  int totals_at;
  // A staged vector moves within its 128 bytes, by the three bits of its offset from this one up.
  int swizzle_shift[kMaxOperands];
};

// The parts of a strip exchange totals in groups of 2^this, so that what a thread awaits at once
// fits its registers.
MONOFOLD_INLINE constexpr int part_digit_bits(int state_words) {
  return state_words == 1 ? 4 : state_words == 2 ? 3 : 2;
}

// Where a level of the parts' totals starts, in slots. No total includes the last part.
MONOFOLD_INLINE constexpr int first_part_slot(int level, int parts, int digit_bits) {
  int slot = 0;
  for (int totals = parts - 1; level > 0; --level, totals >>= digit_bits) slot += totals;
  return slot;
}

}  // namespace monofold::detail
