// What a plan tells its kernel, at compile time (the enums) and at launch (the structs).
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/plan/layout.hpp>

namespace monofold::detail {

inline constexpr int kWarpSize = 32;
inline constexpr int kVectorBytes = 16;
inline constexpr int kReduceThreads = 256;
inline constexpr int kMaxClusterSize = 8;
// No thread folds more than 2^kMaxStepHeight steps in turn.
inline constexpr int kMaxStepHeight = 20;
// Tiles of a scan exchange totals in groups of one for each lane of a warp.
inline constexpr int kScanDigitBits = 5;
inline constexpr int kScanLevels = 12;

// How an input's elements lie along a sequence.
enum class Access {
  aligned,  // side by side, from a vector boundary
  shifted,  // side by side, from anywhere
  strided,  // a fixed distance apart
  nested,   // along several axes
};

// Who folds one row.
enum class Team {
  lanes,    // some lanes of one warp
  block,    // one block
  cluster,  // the blocks of one cluster, through shared memory
  grid,     // any number of blocks, through scratch memory
};

// Device memory that belongs to one launch in flight.
struct Scratch {
  // Zero before and after every launch.
  uint32_t* tickets;
  // Word 0 counts launches; any other is valid only if it bears the current count.
  uint64_t* tagged;
  // Holds anything.
  void* plain;
};

struct RowsTiling {
  int64_t warp_length;  // elements for each warp of a block: a power of two
  int parts;            // blocks for each row
};

// The parts of a row are gathered in groups of this many, level by level, each by the last of its
// blocks to finish. All groups but the last are then folded while other blocks still load.
inline constexpr int kGatherGroup = 1024;

// For one row, on all levels. Each has a ticket and a total.
MONOFOLD_INLINE constexpr int gather_groups(int parts) {
  int groups = 0;
  while (parts > 1) groups += parts = ceil_div(parts, kGatherGroup);
  return groups;
}

struct ShortRowsTiling {};

struct ColumnsTiling {
  int64_t thread_length;  // elements for each thread: a power of two
  int across;             // threads of a block, side by side
  int down;               // threads of a block, one under the other: a power of two
  int strips;             // blocks side by side
  int parts;              // blocks one under the other
};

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

template <class Tiling, int Operands = kMaxOperands>
struct KernelArguments {
  Tiling tiling;
  Scratch scratch;
  Arrays<Operands> arrays;
};

}  // namespace monofold::detail
