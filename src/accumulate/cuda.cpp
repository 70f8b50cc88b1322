#include "accumulate/cuda.hpp"

#include <monofold/detail/summary/plan.hpp>

#include "reduce/cuda.hpp"
#include "runtime/cuda/job.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr const char* kStepNames[] = {"SummaryStep::extend", "SummaryStep::finish"};

KernelSource source_for(const OperatorSource& op, const Problem& problem, SummaryStep step) {
  return {"summary/summary", op.definition, "Summarize",
          job_type(op, problem, SummaryPlan{}.accesses), Enumerator(kStepNames, step)};
}

}  // namespace

void append(const Queue& queue, const OperatorSource& op, const Problem& problem,
            const SubtreeTable& table, int64_t begin) {
  check_length(problem);
  SummaryPlan plan = plan_append(problem, begin, queue.facts(), tuning());
  SummaryTiling& tiling = plan.tiling;
  tiling.table = table;
  const KernelSource source = source_for(op, problem, SummaryStep::extend);
  const int64_t tiles = (tiling.body_end - tiling.body_begin) >> tiling.tile_height;
  if (tiles <= 0) return run(queue, source, problem, plan);

  Lease totals(queue, {.plain_bytes = tiles * problem.sequences() * problem.op.state_bytes});
  tiling.totals = totals.scratch().plain;
  const LoadedKernel extend = queue.context().kernel(source);
  reduce(queue, op, tiles_of(problem, tiling, totals.scratch().plain), tuning_for_tiles(tuning()));
  const KernelArguments<SummaryTiling> arguments{tiling, {}, problem.arrays};
  queue.launch(extend, plan.launch, &arguments);
  totals.mark_use(queue);
}

void merge(const Queue& queue, const OperatorSource& op, const Problem& problem,
           const SubtreeTable& table, int64_t begin, const SubtreeTable& later,
           const Range& range) {
  SummaryPlan plan = plan_merge(problem, begin, range);
  plan.tiling.table = table;
  plan.tiling.later = later;
  run(queue, source_for(op, problem, SummaryStep::extend), problem, plan);
}

void finish(const Queue& queue, const OperatorSource& op, const Problem& problem,
            const SubtreeTable& table) {
  const KernelArguments<SubtreeTable> arguments{table, {}, problem.arrays};
  queue.launch(queue.context().kernel(source_for(op, problem, SummaryStep::finish)),
               {ceil_div(problem.sequences(), kReduceThreads), kReduceThreads, 1, {}}, &arguments);
}

}  // namespace monofold::detail::gpu
