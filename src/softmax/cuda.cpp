#include "softmax/cuda.hpp"

#include <monofold/detail/softmax/plan.hpp>

#include "reduce/cuda.hpp"
#include "runtime/cuda/job.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr const char* kFormNames[] = {"Softmax", "LogSoftmax"};
constexpr const char* kStatesNames[] = {"StatesFrom::block", "StatesFrom::cluster",
                                        "StatesFrom::scratch"};
constexpr const char* kWalkNames[] = {"Walk::along", "Walk::across", "Walk::packed"};

KernelSource source_for(const Tokens& job, SoftmaxForm form, const SoftmaxRowsPlan& plan) {
  return {"softmax/rows",
          Tokens(),
          "SoftmaxRows",
          job,
          kFormNames[static_cast<int>(form)],
          kStatesNames[static_cast<int>(plan.states)],
          plan.run,
          plan.accesses[0] == Access::shifted,
          plan.lane_chunks};
}

KernelSource source_for(const Tokens& job, SoftmaxForm form, const SoftmaxTilesPlan& plan) {
  return {"softmax/tiles",
          Tokens(),
          "SoftmaxTiles",
          job,
          kFormNames[static_cast<int>(form)],
          kStatesNames[static_cast<int>(plan.states)],
          kWalkNames[static_cast<int>(plan.input_walk)],
          kWalkNames[static_cast<int>(plan.output_walk)],
          plan.width,
          plan.accesses[0] == Access::nested,
          plan.is_short};
}

template <class Plan>
void run_passes(const Queue& queue, SoftmaxForm form, const Problem& problem, const Plan& plan) {
  const OperatorSource op = builtin_source("logsumexp", problem.cast[0]);
  const KernelSource source = source_for(job_type(op, problem, plan.accesses), form, plan);
  if (plan.states != StatesFrom::scratch) return run(queue, source, problem, plan);

  const LoadedKernel kernel = queue.context().kernel(source);
  Lease states(queue, {.plain_bytes = problem.sequences() * problem.op.state_bytes});
  const OperatorSource unfinished{Tokens("#include <monofold/ops/parts/softmax.hpp>\n"),
                                  Tokens("Unfinished<", op.type, ">")};
  reduce(queue, unfinished, problem_of_states(problem, states.scratch().plain));
  const KernelArguments<decltype(plan.tiling)> arguments{plan.tiling, states.scratch(),
                                                         problem.arrays};
  queue.launch(kernel, plan.launch, &arguments);
  states.mark_use(queue);
}

}  // namespace

void softmax(const Queue& queue, SoftmaxForm form, const Problem& problem) {
  std::visit([&](const auto& plan) { run_passes(queue, form, problem, plan); },
             plan_softmax(problem, queue.facts(), tuning()));
}

}  // namespace monofold::detail::gpu
