// What the plan of a scan tells its kernel.
#pragma once

#include <monofold/core/divisor.hpp>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

// Tiles of a scan exchange totals in groups of one for each lane of a warp.
inline constexpr int kScanDigitBits = 5;
inline constexpr int kScanLevels = 12;

struct ScanRowsTiling {
  // The totals of the whole subtrees before and after this chunk, by height and then by row.
  const void* carry_in;
  void* carry_out;
  Divisor tiles;  // for each row
  int row_slots;
  int prefetch_tiles;
  int head_tiles;  // of a chunk, which are prefetched while the previous kernel ends
  uint32_t back_off_nanoseconds;
};

// Where level `level` of a scan's totals starts, in slots. Level l has a slot for every 32^l tiles.
MONOFOLD_INLINE constexpr int64_t first_slot(int level, int64_t tiles) {
  return level == 0 ? 0 : tiles + (level - 1) * ((tiles >> kScanDigitBits) + 2);
}

// The most threads on a tile. Fewer have more registers each, which several runs need.
MONOFOLD_INLINE constexpr int scan_tile_threads(int runs) { return runs > 1 ? 384 : 512; }

// Who scans one sequence of a tile.
enum class ScanScope {
  run,     // one thread, whose run is just as long
  thread,  // one thread
  block,
  persistent,  // one block, which takes the parts in turn
  grid,
};

// How a tile lies in shared memory.
enum class Staging {
  span,      // as the one stretch of memory that it is
  swizzled,  // the same, but with its vectors shuffled
  lines,     // a line for each row
};

struct ScanStageLayout {
  int at;  // in shared memory, in bytes
  // A swizzled vector moves within its 128 bytes, by the three bits of its offset from this one up.
  int swizzle_shift;
  // For lines. The pitch is the rows' stride modulo a vector.
  int pitch;
  Divisor vectors;
};

// A block is `across` x `down` threads: x picks the sequence, and y the position along it. The grid
// is `strips` x `parts` blocks, in the same two directions.
struct ScanTilesTiling {
  Divisor across;
  int down;  // a power of two, if there are several parts
  Divisor strips;
  int parts;
  Divisor width;  // of a slab: the sequences along the fastest kept axis
  // With lines, a strip keeps to one slab. It owns `strip_width` columns, and scans the next few as
  // well if it then writes only whole sectors.
  Divisor slab_strips;
  int strip_width;
  int prefetch_blocks;
  uint32_t back_off_nanoseconds;
  int totals_at;  // in shared memory
  // If the sequences are a subtree of longer ones: the totals before it, by height and then by
  // sequence, and the height whose totals it completes.
  void* carry;
  int closed_height;
  ScanStageLayout stages[kMaxOperands];
};

// The parts of a strip exchange totals in groups of 2^this.
inline constexpr int kPartDigitBits = 4;

// Where a level of the parts' totals starts, in slots. No total includes the last part.
MONOFOLD_INLINE constexpr int first_part_slot(int level, int parts) {
  int slot = 0;
  for (int totals = parts - 1; level > 0; --level, totals >>= kPartDigitBits) slot += totals;
  return slot;
}

}  // namespace monofold::detail
