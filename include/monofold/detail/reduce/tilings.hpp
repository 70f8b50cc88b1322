// What the plan of a reduction tells its kernel.
#pragma once

#include <monofold/core/divisor.hpp>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

// Who folds one row.
enum class RowScope {
  lanes,    // some lanes of one warp
  block,    // one block
  cluster,  // the blocks of one cluster, through shared memory
  grid,     // any number of blocks, through scratch memory
};

// What the row kernel folds.
enum class RowOf {
  elements,
  spans,   // elements that are side by side in spans, each at least a run long
  totals,  // the totals of equal subtrees, which an earlier kernel has left in scratch memory
};

struct RowsTiling {
  int64_t length;
  int64_t warp_length;     // for each warp of a block: a power of two
  Divisor parts;           // blocks for each row
  int mailboxes;           // for each row
  bool has_totals_across;  // whether the same total of neighbouring rows lies side by side
};

// The parts' totals are folded up a tree of fan-in 2^fan_in_height, so that all nodes but the last
// are folded while other blocks still load. This counts its inner nodes.
MONOFOLD_INLINE constexpr int gather_nodes(int parts, int fan_in_height) {
  int nodes = 0;
  while (parts > 1) nodes += parts = ((parts - 1) >> fan_in_height) + 1;
  return nodes;
}

// A block is `across` x `down` threads: x picks the sequence, and y the position along it. The grid
// is `strips` x `parts` blocks, in the same two directions.
struct ColumnGrid {
  Divisor across;
  int down;  // a power of two, unless one step covers a sequence
  Divisor strips;
  Divisor parts;
};

// What a thread folds of the totals of other blocks.
inline constexpr int kPartsPerThread = 16;

struct ColumnsTiling {
  ColumnGrid grid;
  int64_t thread_length;  // elements for each thread: a power of two
  int fan_in_height;      // for gathering the parts
  int nodes;
};

// What a line of a tile is.
enum class Line {
  tile,   // there is only one
  slab,   // the elements of all sequences that lie side by side
  chunk,  // the rows that one thread folds in a step
  row,    // one element of each sequence of the strip
};

// Who folds one sequence of a tile.
enum class TileScope {
  run,      // one thread, as one run
  thread,   // one thread
  threads,  // several threads of a block
  blocks,   // several blocks, which leave their totals to the row kernel
};

inline constexpr int kMaxTileThreads = 384;
// A thread folds up to 2^this runs in a step.
inline constexpr int kTileChunkHeight = 4;

// The input is a stack of slabs, each of rows of `width` elements; a column is a sequence. A tile
// is several whole slabs, or some columns of one.
struct TilesTiling {
  ColumnGrid grid;
  int64_t width;
  int64_t slab_count;
  int64_t slab_stride;
  int slabs;
  Divisor columns;
  int chunk;  // rows for each thread in a step: a power of two
  // The first `long_parts` take `steps`, and the others `short_steps`. The strides count rows.
  int long_parts;
  int steps;
  int short_steps;
  int64_t part_stride;
  int64_t step_stride;
  Lines lines;
  // In shared memory, in bytes.
  int slab_pitch;
  int chunk_pitch;
  int row_pitch;
  int stage_bytes;  // for each input
  bool scatters;    // whether no one stride leads from each result to the next
};

inline constexpr int kTransposeThreads = 512;
// What a thread folds of a transposed tile.
inline constexpr int kTransposeChunk = 32;

// Where a slot lies in shared memory, in bytes. Padding keeps neighbouring chunks in different
// banks, and also those that are a larger power of two apart.
MONOFOLD_INLINE constexpr int transposed_offset(int slot, int size) {
  const auto chunk = static_cast<uint32_t>(slot) / kTransposeChunk;
  return slot * size + static_cast<int>(chunk + chunk / kWarpSize) * max(size, 4);
}

// A sequence whose neighbours in memory are `period` elements apart is a matrix of so many rows,
// folded column by column. A block loads some `columns`, side by side.
struct TransposedTiling {
  int64_t period;
  int64_t totals;  // for each sequence
  Divisor columns;
  Divisor strips;  // blocks side by side
  Divisor parts;   // blocks one under the other
  int rows;        // for each block; or 0 if it takes `slots` elements, from any number of columns
  int padded_slots;
  int slots;  // elements in shared memory: a power of two
};

}  // namespace monofold::detail
