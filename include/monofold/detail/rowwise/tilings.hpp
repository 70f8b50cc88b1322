// What the plan of a row program tells its kernel.
#pragma once

#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

// Where a row is between its folds.
enum class RowHome {
  registers,
  memory,  // one block reads it again for each
  grid,    // many blocks do, and each fold takes a launch
};

enum class RowAxes {
  matrix,   // one along the rows, and one across them
  stacked,  // several across
  nested,   // several along
};

inline constexpr int kColumnWorkers = 8;
// Room for any fold's states, and for what a program saves of a row.
inline constexpr int kRowSlotBytes = 32;
inline constexpr int kSavedRowBytes = 40;
inline constexpr int kLocalLevels = 4;

// A *worker* is the lanes that fold a chunk together: one packet after another for each lane in
// turn. Each takes a power of two of consecutive chunks. A block has one row with a warp for each
// worker, or rows with one worker each, or a warp's width of columns with a lane for each worker.
struct RowTiling {
  int workers;    // of a row, in a block
  int rows;       // side by side in a block
  int chunks;     // for each worker
  Divisor parts;  // blocks along a row
  int pass;       // for RowHome::grid: which fold this launch makes, or after those the map
  void* saved;    // or null
  // A program with sums takes so many consecutive rows in turn, and leaves their subtrees' totals.
  int summed_rows;
  int shared_levels;  // of the subtrees that wait, so many are in shared memory
  int subtrees_at;    // bytes of shared memory before them
  int64_t sums_pitch;
  void* sums;
};

}  // namespace monofold::detail
