#include "cuda/dense.hpp"

#include <monofold/plan/reduce_plan.hpp>
#include <monofold/plan/scan_plan.hpp>

namespace monofold::detail::gpu {
namespace {

constexpr const char* kAccessNames[] = {"Access::aligned", "Access::shifted", "Access::strided",
                                        "Access::nested"};
constexpr const char* kTeamNames[] = {"Team::lanes", "Team::block", "Team::cluster", "Team::grid"};

Tokens job_type(const OperatorSource& op, const Problem& problem, const Accesses& accesses) {
  Tokens type("Job<", op.type);
  for (int i = 0; i < problem.op.inputs; ++i) {
    type.add(i > 0 ? ", Read<" : ", Tuple<Read<", problem.stored[i], ", ", problem.cast[i], ", ",
             kAccessNames[static_cast<int>(accesses[static_cast<std::size_t>(i)])], ">");
  }
  for (int i = problem.op.inputs; i < problem.operand_count(); ++i) {
    type.add(i > problem.op.inputs ? ", " : ">, Tuple<", problem.stored[i]);
  }
  type.add(">>");
  return type;
}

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

template <class Plan>
void run(const Queue& queue, const KernelSource& source, const Problem& problem, const Plan& plan) {
  KernelArguments<decltype(plan.tiling)> arguments{plan.tiling, {}, problem.arrays};
  queue.launch_with_scratch(queue.context().kernel(source), plan.launch, arguments);
}

}  // namespace

void reduce(const Queue& queue, const OperatorSource& op, const Problem& problem) {
  std::visit([&](const auto& plan) { run(queue, source_for(op, problem, plan), problem, plan); },
             plan_reduce(problem, queue.context().facts, tuning()));
}

void scan(const Queue& queue, const OperatorSource& op, const Problem& problem, ScanCarry* carry) {
  const bool chunked = carry != nullptr;
  ScanPlan plan = plan_scan(problem, chunked, queue.context().facts, tuning());
  const KernelSource source("scan", op.definition, "Scan", job_type(op, problem, {}), plan.warps,
                            plan.run, plan.runs, chunked, plan.resident_blocks);
  if (!chunked) return run(queue, source, problem, plan);
  carry->advance(queue, [&](const void* current, void* next) {
    plan.tiling.carry_in = current;
    plan.tiling.carry_out = next;
    run(queue, source, problem, plan);
  });
}

}  // namespace monofold::detail::gpu
