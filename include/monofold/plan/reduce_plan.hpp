// Chooses the GPU kernel, tile and grid for a reduction, from its lengths, strides and types.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/plan/access.hpp>
#include <monofold/plan/launch.hpp>
#include <monofold/plan/reduce_tilings.hpp>
#include <monofold/plan/tuning.hpp>

#include <variant>

namespace monofold::detail {

struct RowsPlan {
  Accesses accesses{};
  Team team = Team::lanes;
  int lanes = kWarpSize;
  int run = 0;
  int unroll = 0;
  RowsTiling tiling{};
  Launch launch;
};

struct ShortRowsPlan {
  Accesses accesses{};
  int rows_per_thread = 0;
  ShortRowsTiling tiling;
  Launch launch;
};

struct ColumnsPlan {
  Accesses accesses{};
  int width = 0;
  int run = 0;
  ColumnsTiling tiling{};
  Launch launch;
};

using ReducePlan = std::variant<RowsPlan, ShortRowsPlan, ColumnsPlan>;

// The most lanes that share a row of so many runs with few of them idle.
inline int lanes_for_row(int64_t runs, const Tuning& tuning) {
  int lanes = kWarpSize;
  while (lanes > 1 &&
         (runs * 5 < round_up(runs, lanes) * 4 || ceil_div(runs, lanes) < tuning.row_lane_steps)) {
    lanes /= 2;
  }
  return lanes;
}

inline void choose_row_loads(const Problem& problem, const Tuning& tuning, RowsPlan& plan) {
  constexpr int kMaxRun = 32;
  constexpr int kScatteredRun = 4;
  plan.run = clamp(floor_pow2(tuning.row_run_bytes / problem.input_bytes()), 1, kMaxRun);
  plan.unroll = tuning.row_unroll;
  // Short runs keep the lanes of a scattered load close together.
  if (row_access(problem, 0) >= Access::strided) {
    plan.unroll = max(plan.run * plan.unroll / kScatteredRun / 2, 1);
    plan.run = kScatteredRun;
  }
  for (int i = 0; i < problem.op.inputs; ++i) {
    const bool fills_vector = plan.run * problem.element_size(i) >= kVectorBytes;
    plan.accesses[i] =
        max(row_access(problem, i), fills_vector ? Access::aligned : Access::strided);
  }
}

inline RowsPlan plan_rows(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning) {
  constexpr int kMaxWarps = kReduceThreads / kWarpSize;
  RowsPlan plan;
  choose_row_loads(problem, tuning, plan);

  // A step is what a warp loads at once.
  const int64_t rows = problem.sequences();
  const int64_t step_length = int64_t{kWarpSize} * plan.run * plan.unroll;
  const int64_t steps = ceil_div(problem.length(), step_length);
  const int64_t wanted_warps = int64_t{gpu.multiprocessors} * tuning.row_warps_wanted;
  const bool fills_gpu = rows * steps >= wanted_warps / 4;
  int64_t warp_steps = floor_pow2(min(
      rows * steps / wanted_warps, tuning.row_warp_bytes / (step_length * problem.input_bytes())));

  if (steps <= warp_steps) {
    const int64_t runs = ceil_div(problem.length(), plan.run * plan.unroll);
    plan.lanes = fills_gpu ? lanes_for_row(runs, tuning) : kWarpSize;
    plan.launch = {ceil_div(rows * plan.lanes, kReduceThreads), kReduceThreads, 1, {}};
    return plan;
  }

  const int64_t cluster_steps = ceil_pow2(ceil_div(steps, kMaxClusterSize * kMaxWarps));
  const bool clustered = gpu.has_clusters && !fills_gpu && cluster_steps <= tuning.cluster_steps;
  if (clustered) warp_steps = cluster_steps;
  const int64_t row_warps = ceil_div(steps, warp_steps);
  int64_t block_warps = min<int64_t>(row_warps, kMaxWarps);
  if (clustered && row_warps > kMaxWarps) {
    block_warps =
        max<int64_t>(ceil_pow2(ceil_div(row_warps, kMaxClusterSize)), tuning.cluster_min_warps);
  }
  const auto parts = static_cast<int>(ceil_div(row_warps, block_warps));

  plan.team = parts == 1 ? Team::block : clustered ? Team::cluster : Team::grid;
  plan.tiling = {warp_steps * step_length, parts};
  plan.launch = {
      rows * parts, static_cast<int>(block_warps) * kWarpSize, clustered ? parts : 1, {}};
  if (plan.team == Team::grid) {
    const int groups = gather_groups(parts);
    plan.launch.scratch = {rows * groups, 0, rows * (parts + groups) * problem.op.state_bytes};
  }
  return plan;
}

inline bool has_short_packed_rows(const Problem& problem, const Tuning& tuning) {
  constexpr int kMaxLength = 64;
  constexpr int kBankBytes = 128;
  const Layout& layout = problem.arrays.layout;
  if (problem.length() > kMaxLength || layout.kept.rank > 1) return false;
  const int64_t row_bytes = problem.length() * problem.input_bytes();
  // Rows of a multiple of all the banks would meet in one, and suit the other kernel anyway.
  if (row_bytes > tuning.short_row_bytes || row_bytes % kBankBytes == 0 ||
      problem.sequences() < tuning.short_rows_min_bytes / row_bytes) {
    return false;
  }
  for (int i = 0; i < problem.op.inputs; ++i) {
    if (row_access(problem, i) >= Access::strided ||
        problem.arrays.operands[i].kept_strides[0] != problem.length() * problem.element_size(i)) {
      return false;
    }
  }
  return true;
}

inline ShortRowsPlan plan_short_rows(const Problem& problem, const Tuning& tuning) {
  constexpr int kMaxRowsPerThread = 16;
  ShortRowsPlan plan;
  for (int i = 0; i < problem.op.inputs; ++i) {
    const bool aligned = common_alignment(address_of(problem.arrays.operands[i])) == kVectorBytes;
    plan.accesses[i] = aligned ? Access::aligned : Access::shifted;
  }
  const auto row_bytes = static_cast<int>(problem.length()) * problem.input_bytes();
  plan.rows_per_thread = clamp(tuning.short_rows_thread_bytes / row_bytes, 1, kMaxRowsPerThread);
  plan.launch.threads = tuning.short_rows_threads;
  plan.launch.blocks = ceil_div(problem.sequences(), plan.launch.threads * plan.rows_per_thread);
  return plan;
}

// How many columns a thread can load with one instruction, and hold the states of.
inline int column_width(const Problem& problem) {
  constexpr int kMaxStateBytes = 64;
  const Layout& layout = problem.arrays.layout;
  int width = min(common_alignment(layout.kept.extents[0]),
                  floor_pow2(kMaxStateBytes / problem.op.state_bytes));
  for (int i = 0; i < problem.op.inputs; ++i) {
    const Operand& array = problem.arrays.operands[i];
    if (array.kept_strides[0] != problem.element_size(i)) return 1;
    const int64_t starts = address_of(array) | or_of(array.kept_strides, 1, layout.kept.rank) |
                           or_of(array.folded_strides, 0, layout.folded.rank);
    width = min(width, common_alignment(starts) / problem.element_size(i));
  }
  return width;
}

inline ColumnsPlan plan_columns(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning) {
  constexpr int kMaxRun = 16;
  // What a thread of the last block folds of the other blocks' totals.
  constexpr int kMaxPartsPerThread = 64;
  ColumnsPlan plan;
  const bool nested = problem.arrays.layout.folded.rank > 1;
  plan.accesses.fill(nested ? Access::nested : Access::strided);
  plan.width = column_width(problem);
  plan.run = clamp(floor_pow2(tuning.column_run_bytes / (plan.width * problem.input_bytes())), 1,
                   nested ? kMaxRun / 4 : kMaxRun);

  const int64_t groups = problem.sequences() / plan.width;
  const int64_t steps = max<int64_t>(ceil_div(problem.length(), plan.run), 1);
  const int64_t wanted_threads =
      int64_t{gpu.multiprocessors} * tuning.column_warps_wanted * kWarpSize;
  int64_t thread_steps =
      floor_pow2(min<int64_t>(groups * steps / wanted_threads, tuning.column_thread_steps));

  ColumnsTiling& tiling = plan.tiling;
  const int64_t least_across = groups < 2 * tuning.column_threads_across
                                   ? min<int64_t>(groups, kReduceThreads)
                                   : tuning.column_threads_across;
  tiling.down = static_cast<int>(
      min(floor_pow2(kReduceThreads / least_across), ceil_pow2(ceil_div(steps, thread_steps))));
  tiling.across = static_cast<int>(min<int64_t>(kReduceThreads / tiling.down, groups));
  thread_steps =
      max(thread_steps, ceil_pow2(ceil_div(steps, tiling.down * tiling.down * kMaxPartsPerThread)));
  tiling.thread_length = thread_steps * plan.run;
  tiling.parts = static_cast<int>(ceil_div(steps, thread_steps * tiling.down));
  const int64_t strips = ceil_div(groups, tiling.across);
  tiling.strips = static_cast<int>(strips);

  plan.launch = {strips * tiling.parts, round_up(tiling.across * tiling.down, kWarpSize), 1, {}};
  if (tiling.parts > 1) {
    plan.launch.scratch = {
        strips, 0, plan.launch.blocks * tiling.across * plan.width * problem.op.state_bytes};
  }
  return plan;
}

// There is at least one sequence.
inline ReducePlan plan_reduce(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning) {
  // Only the column kernel gives a sequence with no elements its result.
  if (problem.length() == 0 || problem.lies_in_columns()) return plan_columns(problem, gpu, tuning);
  if (has_short_packed_rows(problem, tuning)) return plan_short_rows(problem, tuning);
  return plan_rows(problem, gpu, tuning);
}

}  // namespace monofold::detail
