// Plans the two kernels for sequences that lie transposed (see TransposedTiling).
#pragma once

#include <monofold/detail/reduce/rows_plan.hpp>

#include <optional>

namespace monofold::detail {

struct TransposedPlan {
  Accesses accesses{};
  int run = 0;
  int subtree = 0;
  TransposedTiling tiling{};
  Launch launch;
  RowsPlan of_totals;
};

// The folded axis along which the first input's elements are the nearest, or -1 if a kept one is.
inline int nearest_folded_axis(const Problem& problem) {
  const Operand& x = problem.arrays.operands[0];
  // A stride of 0 wraps around, and counts as the farthest.
  const auto distance = [](int64_t stride) { return static_cast<uint64_t>(std::abs(stride) - 1); };
  int nearest = 0;
  for (int axis = 1; axis < problem.arrays.layout.folded.rank; ++axis) {
    if (distance(x.folded_strides[axis]) < distance(x.folded_strides[nearest])) nearest = axis;
  }
  return distance(x.kept_strides[0]) < distance(x.folded_strides[nearest]) ? -1 : nearest;
}

// Nothing if the sequences do not lie so, or if the row kernel's loads are good enough.
inline std::optional<TransposedPlan> plan_transposed(const Problem& problem, const GpuFacts& gpu,
                                                     const Tuning& tuning) {
  constexpr int kMaxSubtree = kWarpSize * kTransposeChunk;
  TransposedPlan plan;
  TransposedTiling& tiling = plan.tiling;
  tiling.period = 1;
  for (int axis = nearest_folded_axis(problem) - 1; axis >= 0; --axis) {
    tiling.period *= problem.arrays.layout.folded.extents[axis];
  }
  tiling.slots =
      floor_pow2(min(tuning.transposed_bytes, gpu.block_shared_bytes / 2) / problem.input_bytes());
  if (tiling.period < tuning.transposed_min_period || problem.length() < kMaxSubtree / 2 ||
      tiling.slots < kMaxSubtree)
    return std::nullopt;
  // Short sequences get smaller blocks, of which the last is then mostly full.
  while (tiling.slots > kMaxSubtree &&
         problem.length() * 4 < round_up(problem.length(), tiling.slots) * 3)
    tiling.slots /= 2;

  plan.run =
      clamp(floor_pow2(tuning.transposed_run_bytes / problem.input_bytes()), 1, kTransposeChunk);
  plan.subtree = kMaxSubtree;
  plan.launch.threads = min(tuning.transposed_threads, tiling.slots / kTransposeChunk);
  const int64_t all_columns = problem.length() / tiling.period;
  const int line_columns = kGpuLineBytes / problem.element_size(0);
  int64_t strips = 0;
  if (problem.op.any_order) {
    const int64_t down =
        floor_pow2(min<int64_t>(ceil_div(tiling.period, plan.run * 16),
                                ceil_div<int64_t>(plan.launch.threads, all_columns)));
    tiling.columns = Divisor(min(all_columns, plan.launch.threads / down));
    tiling.rows = plan.launch.threads / tiling.columns * plan.run * tuning.transposed_thread_steps;
  } else if (tiling.period * line_columns <=
             tiling.slots * int64_t{tuning.transposed_line_shares}) {
    tiling.columns = Divisor(ceil_div<int64_t>(tiling.slots, tiling.period) + 1);
    strips = ceil_div(problem.length(), tiling.slots);
  } else {
    // Each column's subtrees start on other rows, so a block loads one subtree's rows too many.
    const int64_t max_totals =
        max<int64_t>(scratch_allowance(problem) / problem.op.state_bytes / problem.sequences(), 1);
    plan.subtree = static_cast<int>(clamp<int64_t>(
        ceil_pow2(ceil_div(problem.length(), max_totals)), kTransposeChunk, kMaxSubtree));
    const int columns = static_cast<int>(min<int64_t>(ceil_pow2(all_columns), line_columns));
    tiling.rows = min(max(tiling.slots / columns, 2 * plan.subtree), tiling.slots);
    tiling.columns = Divisor(min<int64_t>(all_columns, tiling.slots / tiling.rows));
  }
  if (tiling.rows != 0) strips = ceil_div(all_columns, tiling.columns.value());
  tiling.strips = Divisor(strips);
  tiling.parts = Divisor(tiling.rows == 0 ? 1 : ceil_div(tiling.period, tiling.rows));
  const int64_t blocks = strips * tiling.parts.value();
  tiling.totals = problem.op.any_order ? blocks * plan.launch.threads / kWarpSize
                                       : ceil_div(problem.length(), plan.subtree);
  plan.launch.blocks = problem.sequences() * blocks;
  tiling.padded_slots =
      tiling.slots + (tiling.rows == 0 ? 2 : tiling.columns.value() + 1) * kTransposeChunk;
  for (int i = 0; i < problem.op.inputs && !problem.op.any_order; ++i) {
    plan.launch.shared_bytes +=
        round_up(transposed_offset(tiling.padded_slots, problem.element_size(i)), kVectorBytes);
  }
  plan.of_totals = plan_totals(problem, tiling.totals, gpu, tuning, plan.launch);
  return plan;
}

}  // namespace monofold::detail
