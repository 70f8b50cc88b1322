// What the plan of a reduction tells its kernel.
#pragma once

#include <monofold/plan/tilings.hpp>

namespace monofold::detail {

// Who folds one row.
enum class Team {
  lanes,    // some lanes of one warp
  block,    // one block
  cluster,  // the blocks of one cluster, through shared memory
  grid,     // any number of blocks, through scratch memory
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

}  // namespace monofold::detail
