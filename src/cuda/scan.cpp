#include "cuda/scan.hpp"

#include <monofold/plan/scan_plan.hpp>

#include "cuda/job.hpp"

namespace monofold::detail::gpu {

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
