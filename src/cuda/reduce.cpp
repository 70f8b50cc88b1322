#include "cuda/reduce.hpp"

#include <monofold/plan/reduce_plan.hpp>

#include "cuda/job.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr const char* kTeamNames[] = {"Team::lanes", "Team::block", "Team::cluster", "Team::grid"};

KernelSource source_for(const OperatorSource& op, const Problem& problem, const RowsPlan& plan) {
  return {"reduce_rows",
          op.definition,
          "ReduceRows",
          job_type(op, problem, plan.accesses),
          kTeamNames[static_cast<int>(plan.team)],
          plan.lanes,
          plan.run,
          plan.unroll};
}

KernelSource source_for(const OperatorSource& op, const Problem& problem,
                        const ShortRowsPlan& plan) {
  return {"reduce_short_rows", op.definition,
          "ReduceShortRows",   job_type(op, problem, plan.accesses),
          problem.length(),    plan.launch.threads,
          plan.rows_per_thread};
}

KernelSource source_for(const OperatorSource& op, const Problem& problem, const ColumnsPlan& plan) {
  return {
      "reduce_columns", op.definition, "ReduceColumns",      job_type(op, problem, plan.accesses),
      plan.width,       plan.run,      plan.tiling.parts > 1};
}

}  // namespace

void reduce(const Queue& queue, const OperatorSource& op, const Problem& problem) {
  std::visit([&](const auto& plan) { run(queue, source_for(op, problem, plan), problem, plan); },
             plan_reduce(problem, queue.context().facts, tuning()));
}

}  // namespace monofold::detail::gpu
