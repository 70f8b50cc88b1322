#include "reduce/cuda.hpp"

#include <monofold/detail/reduce/precompiled_plan.hpp>

#include "runtime/cuda/job.hpp"

namespace monofold::detail::gpu {
namespace {

// The enumerator's value is all that a kernel's source needs.
template <class Enum>
Tokens enumerator(const char* type, Enum value) {
  return Tokens(type, "{", static_cast<int>(value), "}");
}

KernelSource source_for(const OperatorSource& op, const Problem& problem, const RowsPlan& plan) {
  return {"reduce/rows",
          op.definition,
          "ReduceRows",
          job_type(op, problem, plan.accesses),
          enumerator("RowOf", plan.what),
          enumerator("RowScope", plan.scope),
          plan.lanes,
          plan.run,
          plan.unroll,
          plan.exchanges};
}

KernelSource source_for(const OperatorSource& op, const Problem& problem, const ColumnsPlan& plan) {
  return {"reduce/columns", op.definition, "ReduceColumns", job_type(op, problem, plan.accesses),
          plan.width,       plan.run,      plan.split};
}

KernelSource source_for(const OperatorSource& op, const Problem& problem, const TilesPlan& plan) {
  return {"reduce/tiles",
          op.definition,
          "ReduceTiles",
          job_type(op, problem, plan.accesses),
          enumerator("Line", plan.line),
          plan.run,
          plan.together,
          enumerator("TileScope", plan.scope)};
}

KernelSource source_for(const OperatorSource& op, const Problem& problem,
                        const TransposedPlan& plan) {
  return {"reduce/transposed",
          op.definition,
          "FoldTransposed",
          job_type(op, problem, plan.accesses),
          plan.run,
          plan.subtree};
}

template <class Plan>
bool launch_with_totals(const Queue& queue, const TunedKernels& tuned, const OperatorSource& op,
                        const Problem& problem, const Plan& plan) {
  const auto first = tuned.find(source_for(op, problem, plan));
  const auto second = tuned.find(source_for(op, problem, plan.of_totals));
  if (!first || !second) return false;
  Lease lease(queue, plan.launch.scratch);
  const auto launch_one = [&](LoadedKernel kernel, const auto& step) {
    const KernelArguments<decltype(step.tiling)> arguments{step.tiling, lease.scratch(),
                                                           problem.arrays};
    queue.launch(kernel, step.launch, &arguments);
    lease.mark_use(queue);
  };
  launch_one(*first, plan);
  launch_one(*second, plan.of_totals);
  return true;
}

template <class Plan>
bool launch(const Queue& queue, const TunedKernels& tuned, const OperatorSource& op,
            const Problem& problem, const Plan& plan) {
  if constexpr (requires { plan.of_totals; }) {
    if (!plan.launch.scratch.empty()) return launch_with_totals(queue, tuned, op, problem, plan);
  }
  return try_run(queue, tuned, source_for(op, problem, plan), problem, plan);
}

}  // namespace

bool try_reduce(const Queue& queue, const TunedKernels& tuned, const OperatorSource& op,
                const Problem& problem, const Tuning& numbers) {
  check_length(problem);
  const GpuFacts& gpu = queue.facts();
  return std::visit([&](const auto& plan) { return launch(queue, tuned, op, problem, plan); },
                    problem.op.precompiled ? precompiled::plan_reduce(problem, gpu)
                                           : plan_reduce(problem, gpu, numbers));
}

KernelSource general_reduction(const Queue& queue, const OperatorSource& op,
                               const Problem& problem) {
  return source_for(op, problem, plan_general_reduce(problem, queue.facts()));
}

void reduce_generally(const Queue& queue, const OperatorSource& op, const Problem& problem) {
  const ColumnsPlan plan = plan_general_reduce(problem, queue.facts());
  run(queue, source_for(op, problem, plan), problem, plan);
}

void reduce(const Queue& queue, const OperatorSource& op, const Problem& problem,
            const Tuning& numbers) {
  const auto general = [&] { return std::vector{general_reduction(queue, op, problem)}; };
  if (!try_reduce(queue, {queue, problem, std::cref(general)}, op, problem, numbers))
    reduce_generally(queue, op, problem);
}

}  // namespace monofold::detail::gpu
