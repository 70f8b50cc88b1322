// Plans how a summary takes in a chunk. The kernels for reductions fold the chunk's whole tiles, as
// if each were a sequence. One more kernel takes their totals, and the elements on either side.
#pragma once

#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/subtrees.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/summary/tilings.hpp>

namespace monofold::detail {

struct SummaryPlan {
  Accesses accesses{Access::strided, Access::strided, Access::strided, Access::strided};
  SummaryTiling tiling{};
  Launch launch;
};

// So many threads share each sequence, if shared memory allows.
inline void plan_summary_launch(const Problem& problem, int64_t wanted_down, SummaryPlan& plan) {
  constexpr int kSharedBytes = 46 << 10;
  SummaryTiling& tiling = plan.tiling;
  const int states = kSharedBytes / problem.op.state_bytes;
  const int kept = 2 * tiling.heights + tiling.join.top;
  tiling.down = static_cast<int>(min<int64_t>(wanted_down, floor_pow2(states - kept)));
  const auto across = static_cast<int>(
      min<int64_t>(problem.sequences(),
                   floor_pow2(min(kSummaryThreads / tiling.down, states / (kept + tiling.down)))));
  tiling.across = Divisor(across);
  plan.launch.blocks = ceil_div(problem.sequences(), across);
  plan.launch.threads = round_up(across * tiling.down, kWarpSize);
  plan.launch.shared_bytes = across * (kept + tiling.down) * problem.op.state_bytes;
}

// The summary's range starts at `begin`.
inline SummaryPlan plan_merge(const Problem& problem, int64_t begin, const Range& later) {
  SummaryPlan plan;
  plan.tiling.join = plan_join(begin, later);
  plan.tiling.heights = floor_log2(later.length()) + 1;
  plan_summary_launch(problem, 1, plan);
  return plan;
}

inline SummaryPlan plan_append(const Problem& problem, int64_t begin, const GpuFacts& gpu,
                               const Tuning& tuning) {
  // Neighbouring threads' loads fill a sector or a line.
  constexpr int kFewColumns = 8;
  const int64_t length = problem.length();
  const Range chunk{problem.arrays.layout.first_index, problem.arrays.layout.first_index + length};
  SummaryPlan plan = plan_merge(problem, begin, chunk);
  SummaryTiling& tiling = plan.tiling;
  const int64_t columns = problem.lies_in_columns() ? problem.sequences() : 1;
  const bool fills_gpu = columns >= int64_t{gpu.multiprocessors} * tuning.summary_columns;
  const bool is_small = problem.sequences() * length < tuning.summary_small_length;
  const bool has_tiles = (length >= tuning.summary_tiled_length && !fills_gpu && !is_small) ||
                         length > int64_t{1} << kMaxStepHeight;

  int64_t items = length;
  if (has_tiles) {
    // There are about as many tiles as elements beside them.
    tiling.tile_height = floor_log2(length) / 2 + (columns > 1 ? tuning.summary_column_tile_bias
                                                               : tuning.summary_row_tile_bias);
    items = int64_t{1} << tiling.tile_height;
    tiling.body_begin = round_up(chunk.begin, items);
    tiling.body_end = chunk.end & -items;
  }
  const int64_t min_across = ceil_pow2(min<int64_t>(columns, has_tiles ? kFewColumns : kWarpSize));
  plan_summary_launch(
      problem, min(kSummaryThreads / min_across, floor_pow2(items / tuning.summary_thread_items)),
      plan);
  return plan;
}

inline Tuning tuning_for_tiles(Tuning tuning) {
  tuning.row_warps_wanted = tuning.summary_row_warps_wanted;
  tuning.row_warp_bytes = tuning.summary_row_warp_bytes;
  return tuning;
}

// The chunk's whole tiles as sequences, along one more axis. Their states go to `totals`.
inline Problem tiles_of(const Problem& problem, const SummaryTiling& tiling, void* totals) {
  const int64_t length = int64_t{1} << tiling.tile_height;
  const int64_t count = (tiling.body_end - tiling.body_begin) / length;
  Problem tiles = problem.slice(tiling.body_begin - problem.arrays.layout.first_index, length);
  tiles.is_tiles = true;
  Extents& kept = tiles.arrays.layout.kept;
  const int axis = kept.count == 1 ? 0 : kept.rank++;
  kept.extents[axis] = count;
  kept.count *= count;
  for (int i = 0; i < tiles.operand_count(); ++i) {
    Operand& array = tiles.arrays.operands[i];
    array.kept_strides[axis] = length * array.folded_strides[0];
    if (i < tiles.op.inputs) continue;
    array.data = static_cast<char*>(totals);
    int64_t stride = tiles.op.state_bytes;
    for (int k = 0; k <= axis; stride *= kept.extents[k++]) array.kept_strides[k] = stride;
  }
  return tiles;
}

}  // namespace monofold::detail
