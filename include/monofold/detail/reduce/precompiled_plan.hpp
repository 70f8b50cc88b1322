// Plans a reduction for an operator that nvcc has compiled. Only a few kernels can be compiled
// ahead, so each choice gives way to a more general one. nvcc/kernels.cuh instantiates those.
#pragma once

#include <monofold/detail/reduce/plan.hpp>

namespace monofold::detail::precompiled {

inline constexpr Tuning kTuning{.tile_exact_length = 0};
inline constexpr int kFewLanes = 4;

struct TileKind {
  Line line;
  TileScope scope;

  bool operator==(const TileKind&) const = default;
};
inline constexpr TileKind kTileKinds[] = {{Line::tile, TileScope::thread},
                                          {Line::slab, TileScope::thread},
                                          {Line::row, TileScope::thread},
                                          {Line::row, TileScope::blocks},
                                          {Line::chunk, TileScope::blocks}};

constexpr int row_run(int input_bytes, Access access) {
  const int run = detail::row_run(input_bytes, kTuning.row_run_bytes);
  return access == Access::nested ? min(run, kTuning.row_nested_run) : run;
}

constexpr bool fills_vectors(int input_bytes, int smallest_size) {
  return row_run(input_bytes, Access::aligned) * smallest_size >= kVectorBytes;
}

inline void generalise_scope(const Problem& problem, int fewest_lanes, RowsPlan& plan) {
  if (plan.scope != RowScope::lanes) {
    plan.scope = RowScope::grid;
  } else if (plan.lanes < kWarpSize) {
    plan.lanes = fewest_lanes;
    plan.launch.blocks = ceil_div(problem.sequences() * plan.lanes, kReduceThreads);
  }
}

inline RowsPlan plan_rows(const Problem& problem, const GpuFacts& gpu) {
  Access access = Access::aligned;
  for (int i = 0; i < problem.op.inputs; ++i) {
    access = max(access, row_access(problem, i));
    if (access > Access::shifted ||
        !fills_vectors(problem.input_bytes(), problem.element_size(i))) {
      access = Access::nested;
    }
  }
  RowsPlan plan{.run = row_run(problem.input_bytes(), access), .unroll = 1, .launch = {}};
  plan.accesses.fill(access);
  choose_row_scope(problem, problem.length(), problem.input_bytes(), gpu, kTuning, plan);
  generalise_scope(problem, access == Access::nested ? kWarpSize : kFewLanes, plan);
  return plan;
}

inline ColumnsPlan plan_columns(const Problem& problem, const GpuFacts& gpu) {
  int largest_size = 0;
  for (int i = 0; i < problem.op.inputs; ++i)
    largest_size = max(largest_size, problem.element_size(i));
  const int widest = widest_columns(problem.op, largest_size);
  const bool is_wide = problem.arrays.layout.folded.rank == 1 && column_width(problem) == widest;
  ColumnsPlan plan = detail::plan_columns(problem, gpu, kTuning, is_wide ? widest : 1);
  plan.split = true;
  return plan;
}

inline ReducePlan plan_reduce(const Problem& problem, GpuFacts gpu) {
  // The GPU may be newer than the code.
  gpu.has_clusters = false;
  if (problem.length() == 0) return plan_columns(problem, gpu);
  if (is_worth_staging(problem, kTuning) && !has_vector_columns(problem, kTuning)) {
    auto plan = TilePlanner(problem, gpu, kTuning).plan();
    if (plan && std::ranges::count(kTileKinds, TileKind{plan->line, plan->scope}) != 0) {
      plan->together = 0;
      generalise_scope(problem, kWarpSize, plan->of_totals);
      return *plan;
    }
  }
  if (problem.lies_in_columns()) return plan_columns(problem, gpu);
  return plan_rows(problem, gpu);
}

}  // namespace monofold::detail::precompiled
