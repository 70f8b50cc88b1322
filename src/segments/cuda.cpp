#include "segments/cuda.hpp"

#include <monofold/detail/segments/plan.hpp>

#include "runtime/cuda/job.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr const char* kTaskNames[] = {
    "Task::reduce",      "Task::scan",    "Task::exclusive_scan", "Task::longer_scan",
    "Task::keep_totals", "Task::softmax", "Task::log_softmax"};

constexpr const char* kOrderNames[] = {"EntryOrder::forward", "EntryOrder::backward",
                                       "EntryOrder::listed", "EntryOrder::any"};

KernelSource source_for(const OperatorSource& op, const Problem& problem, Task task,
                        const SegmentPlan& plan) {
  const Tokens job = job_type(op, problem, plan.accesses);
  const Enumerator how(kOrderNames, plan.entry_order);
  const Enumerator what(kTaskNames, task);
  const auto [threads, items, blocks, direct] = plan.shape;
  if (plan.width > 0)
    return {"segments/columns", op.definition, "SegmentColumns", job, how, what, plan.width,
            plan.run,           blocks};
  return {"segments/tiles", op.definition, "SegmentTiles", job,   how, what,
          direct,           threads,       items,          blocks};
}

}  // namespace

void run_segments(const Queue& queue, const OperatorSource& op, const SegmentCall& call,
                  const CutRows& rows) {
  const Problem& problem = call.problem;
  const InputView* order = call.order;
  EntryOrder entry_order = call.reverse ? EntryOrder::backward : EntryOrder::forward;
  if (order != nullptr)
    entry_order =
        call.reverse || size_of(order->dtype()) > 4 ? EntryOrder::any : EntryOrder::listed;
  SegmentPlan plan = plan_segments(problem, rows, call.task, entry_order, queue.facts(), tuning());
  const auto kernel = queue.context().kernel(source_for(op, problem, call.task, plan));
  KernelArguments<SegmentTiling> arguments{
      {plan.tiling, plan.strips, call.reverse, order != nullptr ? size_of(order->dtype()) : 0,
       order != nullptr ? order->data() : nullptr, call.starts, call.empty},
      {},
      problem.arrays};
  const bool normalizes = call.task == Task::softmax || call.task == Task::log_softmax;
  if (!normalizes || !rows.may_have_long_rows) {
    return queue.launch_with_scratch(kernel, plan.launch, arguments);
  }

  const auto first = queue.context().kernel(source_for(op, problem, Task::keep_totals, plan));
  plan.launch.scratch.plain_bytes =
      (rows.entries / kSubrowLength + 1) * problem.sequences() * problem.op.state_bytes;
  Lease lease(queue, plan.launch.scratch);
  arguments.scratch = lease.scratch();
  for (const auto& each : {first, kernel}) {
    queue.launch(each, plan.launch, &arguments);
    lease.mark_use(queue);
  }
}

}  // namespace monofold::detail::gpu
