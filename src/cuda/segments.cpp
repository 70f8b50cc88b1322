#include "cuda/segments.hpp"

#include <monofold/plan/segment_plan.hpp>

#include "cuda/job.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr const char* kTaskNames[] = {
    "Task::reduce",      "Task::scan",    "Task::exclusive_scan", "Task::longer_scan",
    "Task::keep_totals", "Task::softmax", "Task::log_softmax"};

KernelSource source_for(const OperatorSource& op, const SegmentCall& call, Task task,
                        const SegmentPlan& plan) {
  const Tokens arrays("SegmentArrays<", job_type(op, call.problem, plan.accesses), ", ",
                      order_type(call.order), ", ", call.reverse, ">");
  const char* what = kTaskNames[static_cast<int>(task)];
  if (plan.by_columns) return {"segment_columns", op.definition, "SegmentColumns", arrays, what};
  return {
      "segment_pieces",    op.definition, "SegmentPieces",     arrays, what, plan.writes_directly,
      plan.launch.threads, plan.items,    plan.resident_blocks};
}

}  // namespace

void run_segments(const Queue& queue, const OperatorSource& op, const SegmentCall& call,
                  const CutRows& rows) {
  const Problem& problem = call.problem;
  SegmentPlan plan = plan_segments(problem, rows, call.task, queue.context().facts, tuning());
  const auto kernel = queue.context().kernel(source_for(op, call, call.task, plan));
  KernelArguments<SegmentTiling> arguments{
      {plan.tiling, plan.shares, call.order != nullptr ? call.order->data() : nullptr, call.empty},
      {},
      problem.arrays};
  const bool normalizes = call.task == Task::softmax || call.task == Task::log_softmax;
  if (!normalizes || !rows.may_have_long_rows) {
    return queue.launch_with_scratch(kernel, plan.launch, arguments);
  }

  const auto first = queue.context().kernel(source_for(op, call, Task::keep_totals, plan));
  plan.launch.scratch.plain_bytes =
      (rows.entries / kGrain + 1) * problem.sequences() * problem.op.state_bytes;
  Lease lease(queue, plan.launch.scratch);
  arguments.scratch = lease.scratch();
  for (const auto& each : {first, kernel}) {
    queue.launch(each, plan.launch, &arguments);
    lease.mark_use(queue);
  }
}

}  // namespace monofold::detail::gpu
