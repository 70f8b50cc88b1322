#include "softmax/cuda.hpp"

#include <monofold/detail/softmax/plan.hpp>

#include "reduce/cuda.hpp"
#include "runtime/cuda/job.hpp"
#include "scan/cuda.hpp"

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

KernelSource source_for(const Tokens& job, SoftmaxForm form, const ScanTilesPlan& plan) {
  return {"softmax/runs",
          Tokens(),
          "SoftmaxRuns",
          job,
          kFormNames[static_cast<int>(form)],
          Enumerator(kScanScopeNames, plan.scope),
          plan.run,
          plan.batch,
          plan.staged,
          plan.packed,
          Enumerator(kStagingNames, plan.staging),
          plan.nested};
}

bool reads_twice(const auto& plan) { return plan.states == StatesFrom::scratch; }
bool reads_twice(const ScanTilesPlan& plan) { return plan.scope == ScanScope::grid; }

OperatorSource unfinished(const Problem& problem) {
  return {Tokens("#include <monofold/ops/parts/softmax.hpp>\n"),
          Tokens("Unfinished<", builtin_source("logsumexp", problem.cast[0]).type, ">")};
}

class SoftmaxCall {
 public:
  SoftmaxCall(const Queue& queue, SoftmaxForm form, const Problem& problem)
      : queue_(queue), form_(form), problem_(problem) {}

  void launch() const {
    const TunedKernels tuned(queue_, problem_, [this] { return general_kernels(); });
    const auto try_plan = [&](const auto& plan) {
      const auto kernel = tuned.find(source_of(plan));
      return kernel && run_passes(*kernel, plan, [&](const Problem& states) {
               return try_reduce(queue_, tuned, unfinished(problem_), states);
             });
    };
    if (std::visit(try_plan, plan_softmax(problem_, queue_.facts(), tuning()))) return;
    const SoftmaxTilesPlan plan = general_plan();
    run_passes(queue_.context().kernel(source_of(plan)), plan, [&](const Problem& states) {
      reduce_generally(queue_, unfinished(problem_), states);
      return true;
    });
  }

 private:
  KernelSource source_of(const auto& plan) const {
    return source_for(job_type(op_, problem_, plan.accesses), form_, plan);
  }

  SoftmaxTilesPlan general_plan() const {
    return plan_softmax_tiles(problem_, queue_.facts(), tuning(), /*general=*/true);
  }

  std::vector<KernelSource> general_kernels() const {
    std::vector<KernelSource> kernels;
    SoftmaxTilesPlan plan = general_plan();
    for (const StatesFrom states : {StatesFrom::block, StatesFrom::scratch}) {
      plan.states = states;
      kernels.push_back(source_of(plan));
    }
    char nowhere[2 * sizeof(double)];
    kernels.push_back(
        general_reduction(queue_, unfinished(problem_), problem_of_states(problem_, nowhere)));
    return kernels;
  }

  // False if fold(problem), which leaves the sequences' states, has not.
  template <class Plan, class Fold>
  bool run_passes(LoadedKernel kernel, const Plan& plan, const Fold& fold) const {
    if (!reads_twice(plan)) {
      run(queue_, kernel, problem_, plan);
      return true;
    }
    Lease states(queue_, {.plain_bytes = problem_.sequences() * problem_.op.state_bytes});
    if (!fold(problem_of_states(problem_, states.scratch().plain))) return false;
    const KernelArguments<decltype(plan.tiling)> arguments{plan.tiling, states.scratch(),
                                                           problem_.arrays};
    queue_.launch(kernel, plan.launch, &arguments);
    states.mark_use(queue_);
    return true;
  }

  const Queue& queue_;
  SoftmaxForm form_;
  const Problem& problem_;
  const OperatorSource op_ = builtin_source("logsumexp", problem_.cast[0]);
};

}  // namespace

void sum_exponentials(const Queue& queue, const Problem& problem) {
  reduce(queue, unfinished(problem), problem);
}

void softmax(const Queue& queue, SoftmaxForm form, Problem problem) {
  // A reduction that comes first wants the input's order.
  if (problem.length() <= tuning().softmax_row_length / 4) order_by_output(problem);
  SoftmaxCall(queue, form, problem).launch();
}

}  // namespace monofold::detail::gpu
