// Chooses the GPU kernel for a reduction, from its lengths, strides and types.
#pragma once

#include <monofold/detail/reduce/columns_plan.hpp>
#include <monofold/detail/reduce/rows_plan.hpp>
#include <monofold/detail/reduce/tiles_plan.hpp>
#include <monofold/detail/reduce/transposed_plan.hpp>

#include <variant>

namespace monofold::detail {

using ReducePlan = std::variant<RowsPlan, ColumnsPlan, TilesPlan, TransposedPlan>;

// Long columns that threads can load in whole vectors gain nothing from shared memory, unless the
// input is large and its rows are short or start inside a cache line, or its states are wide.
inline bool has_vector_columns(const Problem& problem, const Tuning& tuning) {
  constexpr int kLongRowBytes = 16384;
  const int64_t row_stride = std::abs(problem.arrays.operands[0].folded_strides[0]);
  const bool is_large =
      problem.sequences() * problem.length() >= tuning.column_large_bytes / problem.input_bytes();
  const bool is_heavy = problem.op.plain_state_bytes() > max(problem.input_bytes(), 4);
  if (is_large && (is_heavy || row_stride % kGpuLineBytes != 0 || row_stride < kLongRowBytes))
    return false;
  return problem.lies_in_columns() &&
         column_width(problem) * problem.element_size(0) == kVectorBytes &&
         problem.length() >= tuning.column_min_length &&
         problem.arrays.layout.kept.extents[0] >=
             column_width(problem) * tuning.column_threads_across;
}

// A small input is not worth compiling one of the many kernels that stage it.
inline bool is_worth_staging(const Problem& problem, const Tuning& tuning) {
  return tuning.staged_min_bytes >= 0 &&
         problem.sequences() * problem.length() >= tuning.staged_min_bytes / problem.input_bytes();
}

// There is at least one sequence.
inline ReducePlan plan_reduce(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning) {
  // Only the column kernel gives a sequence with no elements its result.
  if (problem.length() == 0) return plan_columns(problem, gpu, tuning, column_width(problem));
  if (is_worth_staging(problem, tuning)) {
    if (auto plan = plan_transposed(problem, gpu, tuning)) return *plan;
    if (!has_vector_columns(problem, tuning)) {
      if (auto plan = TilePlanner(problem, gpu, tuning).plan()) return *plan;
    }
  }
  if (!problem.lies_in_columns()) return plan_rows(problem, gpu, tuning);
  // A small input finishes sooner on more threads, and short columns in shorter runs.
  int width = column_width(problem);
  const int64_t threads = int64_t{gpu.multiprocessors} * kReduceThreads;
  while (width > 1 && problem.sequences() / width * ceil_div(problem.length(), 16) < threads)
    width /= 2;
  ColumnsPlan plan = plan_columns(problem, gpu, tuning, width);
  plan.run = static_cast<int>(min<int64_t>(plan.run, max<int64_t>(ceil_pow2(problem.length()), 4)));
  return plan;
}

// The one kernel that takes any problem. Short runs make it quick to compile.
inline ColumnsPlan plan_general_reduce(const Problem& problem, const GpuFacts& gpu) {
  constexpr Tuning kShortRuns{.column_nested_run = 4};
  ColumnsPlan plan = plan_columns(problem, gpu, kShortRuns, 1, /*nested=*/true);
  plan.split = true;
  return plan;
}

}  // namespace monofold::detail
