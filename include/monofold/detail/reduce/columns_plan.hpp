// Plans the kernel that reads columns straight from global memory.
#pragma once

#include <monofold/detail/reduce/rows_plan.hpp>

namespace monofold::detail {

struct ColumnsPlan {
  Accesses accesses{};
  int width = 0;
  int run = 0;
  bool split = false;
  ColumnsTiling tiling{};
  Launch launch;
};

// How many columns a thread can load with one instruction, and hold the states of.
constexpr int widest_columns(const OperatorFacts& op, int element_size) {
  constexpr int kMaxStateBytes = 64;
  return min(floor_pow2(kMaxStateBytes / op.plain_state_bytes()), kVectorBytes / element_size);
}

// The same, as these arrays lie.
inline int column_width(const Problem& problem) {
  const Layout& layout = problem.arrays.layout;
  int width = min(common_alignment(layout.kept.extents[0]),
                  widest_columns(problem.op, problem.element_size(0)));
  for (int i = 0; i < problem.op.inputs; ++i) {
    const Operand& array = problem.arrays.operands[i];
    if (array.kept_strides[0] != problem.element_size(i)) return 1;
    const int64_t starts = address_of(array) | or_of(array.kept_strides, 1, layout.kept.rank) |
                           or_of(array.folded_strides, 0, layout.folded.rank);
    width = min(width, common_alignment(starts) / problem.element_size(i));
  }
  return width;
}

// For a thread that loads so many bytes of each row.
constexpr int column_run(int row_bytes, bool nested, const Tuning& tuning) {
  constexpr int kMaxRun = 16;
  return clamp(floor_pow2(tuning.column_run_bytes / row_bytes), 1,
               nested ? tuning.column_nested_run : kMaxRun);
}

inline ColumnsPlan plan_columns(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning,
                                int width, bool nested = false) {
  ColumnsPlan plan;
  nested = nested || problem.arrays.layout.folded.rank > 1;
  plan.accesses.fill(nested ? Access::nested : Access::strided);
  plan.width = width;
  plan.run = column_run(width * problem.input_bytes(), nested, tuning);

  const int64_t packets = problem.sequences() / plan.width;
  const int64_t steps = max<int64_t>(ceil_div(problem.length(), plan.run), 1);
  const int64_t wanted_threads =
      int64_t{gpu.multiprocessors} * tuning.column_warps_wanted * kWarpSize;
  const int64_t wanted_steps =
      floor_pow2(min<int64_t>(packets * steps / wanted_threads, tuning.column_thread_steps));

  ColumnGrid& grid = plan.tiling.grid;
  const int64_t min_across = packets < 2 * tuning.column_threads_across
                                 ? min<int64_t>(packets, kReduceThreads)
                                 : tuning.column_threads_across;
  grid.down = static_cast<int>(
      min(floor_pow2(kReduceThreads / min_across), ceil_pow2(ceil_div(steps, wanted_steps))));
  grid.across = Divisor(min<int64_t>(kReduceThreads / grid.down, packets));
  const int64_t strips = ceil_div(packets, grid.across.value());
  grid.strips = Divisor(strips);
  const int state_bytes = plan.width * problem.op.state_bytes;
  plan.tiling.fan_in_height = floor_log2(grid.down * kPartsPerThread);
  for (int64_t thread_steps = wanted_steps;; thread_steps *= 2) {
    const auto parts = static_cast<int>(ceil_div(steps, thread_steps * grid.down));
    plan.tiling.thread_length = thread_steps * plan.run;
    plan.tiling.nodes = gather_nodes(parts, plan.tiling.fan_in_height);
    grid.parts = Divisor(parts);
    const int64_t totals = strips * (parts + plan.tiling.nodes - 1) * grid.across.value();
    plan.launch.scratch = {strips * plan.tiling.nodes, 0, totals * state_bytes};
    if (parts == 1 ||
        totals * state_bytes + 4 * plan.launch.scratch.tickets <= scratch_allowance(problem))
      break;
  }
  plan.split = grid.parts.value() > 1;
  plan.launch.blocks = strips * grid.parts.value();
  plan.launch.threads = round_up(grid.across.value() * grid.down, kWarpSize);
  plan.launch.shared_bytes = plan.launch.threads * state_bytes;
  return plan;
}

}  // namespace monofold::detail
