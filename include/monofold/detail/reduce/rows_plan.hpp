// Plans the kernel for rows.
#pragma once

#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/reduce/tilings.hpp>

namespace monofold::detail {

struct RowsPlan {
  Accesses accesses{};
  RowOf what = RowOf::elements;
  RowScope scope = RowScope::lanes;
  int lanes = kWarpSize;
  int run = 0;
  int unroll = 0;
  bool exchanges = false;  // see device/exchange.cuh
  RowsTiling tiling{};
  Launch launch;
};

// The most lanes that share a row of so many runs with few of them idle.
inline int lanes_for_row(int64_t runs, const Tuning& tuning) {
  int lanes = kWarpSize;
  while (lanes > 1 && (runs * 100 < round_up(runs, lanes) * tuning.row_busy_percent ||
                       ceil_div(runs, lanes) < tuning.row_lane_steps)) {
    lanes /= 2;
  }
  return lanes;
}

// Whether the rows lie along several axes, of which the fastest holds a run side by side.
inline bool lies_in_spans(const Problem& problem, int run) {
  const Extents& folded = problem.arrays.layout.folded;
  bool fits = folded.rank > 1 && folded.extents[0] >= run;
  for (int i = 0; i < problem.op.inputs; ++i) {
    const int size = problem.element_size(i);
    fits =
        fits && problem.arrays.operands[i].folded_strides[0] == size && run * size >= kVectorBytes;
  }
  return fits;
}

constexpr int row_run(int input_bytes, int run_bytes) {
  constexpr int kMaxRun = 32;
  return clamp(floor_pow2(run_bytes / input_bytes), 1, kMaxRun);
}

inline void choose_row_loads(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning,
                             RowsPlan& plan) {
  const int64_t small = int64_t{gpu.multiprocessors} * tuning.row_small_bytes;
  const bool is_small = problem.sequences() * problem.length() < small / problem.input_bytes();
  // A mask is too small to be worth half of the run.
  const bool has_mask =
      problem.op.inputs > 1 && problem.stored[problem.op.inputs - 1] == DType::boolean;
  plan.run = row_run(problem.input_bytes() - (has_mask ? 1 : 0),
                     tuning.row_run_bytes / (is_small ? 2 : 1));
  plan.unroll = tuning.row_unroll;
  const int64_t span = min<int64_t>(problem.arrays.layout.folded.extents[0],
                                    tuning.row_span_run_bytes / problem.input_bytes());
  if (const int run = min(plan.run, static_cast<int>(floor_pow2(span)));
      lies_in_spans(problem, run)) {
    plan.run = run;
    plan.what = RowOf::spans;
    plan.accesses.fill(Access::shifted);
    return;
  }
  // Short runs keep the lanes of a scattered load close together.
  if (const Access access = row_access(problem, 0); access >= Access::strided) {
    const int run =
        min(plan.run, access == Access::nested ? tuning.row_nested_run : tuning.row_strided_run);
    plan.unroll = max(min(plan.run, tuning.row_scattered_loads) / run, 1);
    plan.run = run;
  }
  for (int i = 0; i < problem.op.inputs; ++i) {
    const bool fills_vector = plan.run * problem.element_size(i) >= kVectorBytes;
    plan.accesses[i] =
        max(row_access(problem, i), fills_vector ? Access::aligned : Access::strided);
  }
}

// Chooses who folds each row, once the loads are chosen. A row has `length` items of `item_bytes`.
inline void choose_row_scope(const Problem& problem, int64_t length, int item_bytes,
                             const GpuFacts& gpu, const Tuning& tuning, RowsPlan& plan) {
  constexpr int kMaxWarps = kReduceThreads / kWarpSize;
  constexpr int kResidentWarps = 32;
  plan.tiling.length = length;
  // A step is what a warp loads at once.
  const int64_t rows = problem.sequences();
  const int64_t step_length = int64_t{kWarpSize} * plan.run * plan.unroll;
  const int64_t steps = ceil_div(length, step_length);
  const int64_t wanted_warps = int64_t{gpu.multiprocessors} * tuning.row_warps_wanted;
  const bool fills_gpu = rows * steps >= int64_t{gpu.multiprocessors} * kResidentWarps;
  // Warps take more steps where a step's overhead is high: for a wide state whose order matters,
  // and for spans, whose addresses take a division.
  const bool is_expensive =
      !problem.op.any_order && problem.op.plain_state_bytes() > max(item_bytes, 4);
  const int scale = is_expensive ? tuning.row_costly_scale : plan.what == RowOf::spans ? 2 : 1;
  const int64_t max_steps = tuning.row_warp_bytes * scale / (step_length * item_bytes);
  int64_t warp_steps = floor_pow2(min(rows * steps / wanted_warps, max_steps));
  // Passing totals between blocks takes longer than a few more steps do.
  if (const int64_t in_one_block = ceil_pow2(ceil_div(steps, kMaxWarps));
      rows >= gpu.multiprocessors * tuning.row_block_rows && in_one_block <= max_steps) {
    warp_steps = max(warp_steps, in_one_block);
  }

  if (steps <= warp_steps ||
      (rows >= 4 * wanted_warps && steps <= warp_steps * tuning.row_unsplit_warps)) {
    const int64_t runs = ceil_div(length, plan.run * plan.unroll);
    plan.lanes = fills_gpu ? lanes_for_row(runs, tuning)
                           : static_cast<int>(min<int64_t>(ceil_pow2(runs), kWarpSize));
    plan.launch = {ceil_div(rows * plan.lanes, kReduceThreads), kReduceThreads, 1, {}};
    return;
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

  plan.scope = parts == 1 ? RowScope::block : clustered ? RowScope::cluster : RowScope::grid;
  plan.tiling.warp_length = warp_steps * step_length;
  plan.tiling.parts = Divisor(parts);
  plan.launch = {
      rows * parts, static_cast<int>(block_warps) * kWarpSize, clustered ? parts : 1, {}};
  if (plan.scope == RowScope::grid) {
    plan.tiling.mailboxes = parts + gather_nodes(parts, floor_log2(kReduceThreads)) - 1;
    // A mailbox takes the room of two tickets for each word of a state.
    plan.launch.scratch.tickets =
        rows * plan.tiling.mailboxes * 2 * ceil_div(problem.op.state_bytes, 4);
  }
}

// The second of two kernels, for `count` totals of each sequence. One lease serves both launches,
// so this sets the first one's scratch.
inline RowsPlan plan_totals(const Problem& problem, int64_t count, const GpuFacts& gpu,
                            const Tuning& tuning, Launch& first) {
  RowsPlan plan;
  plan.what = RowOf::totals;
  plan.run = stored_states_run(problem.op.state_bytes);
  plan.unroll = 1;
  choose_row_scope(problem, count, problem.op.state_bytes, gpu, tuning, plan);
  first.scratch = plan.launch.scratch;
  first.scratch.plain_bytes = problem.sequences() * count * problem.op.state_bytes;
  return plan;
}

// What a reduction may ask for, so that it has under 2% of its input plus 1 MiB after rounding.
inline int64_t scratch_allowance(const Problem& problem) {
  return (problem.sequences() * problem.length() / 51 * problem.input_bytes() + (1 << 20)) / 8 * 7;
}

inline RowsPlan plan_rows(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning) {
  RowsPlan plan;
  choose_row_loads(problem, gpu, tuning, plan);
  choose_row_scope(problem, problem.length(), problem.input_bytes(), gpu, tuning, plan);
  const int64_t each = plan.scope == RowScope::lanes ? problem.length() : plan.tiling.warp_length;
  const int state_bytes = problem.op.plain_state_bytes();
  plan.exchanges = !problem.op.any_order && plan.lanes >= max(plan.unroll, 2) &&
                   each > int64_t{plan.lanes} * plan.run &&
                   state_bytes >= tuning.row_exchange_bytes &&
                   (plan.unroll > 1 || state_bytes > problem.input_bytes());
  return plan;
}

}  // namespace monofold::detail
