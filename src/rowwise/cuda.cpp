#include "rowwise/cuda.hpp"

#include <monofold/detail/rowwise/plan.hpp>

#include "runtime/cuda/job.hpp"

namespace monofold::detail::gpu {
namespace {

KernelSource source_for(const RowProblem& problem, const RowwisePlan& plan) {
  Tokens shape("RowShape<Field<", static_cast<int>(problem.function), ", RowPrograms<",
               problem.working, ">>, Tuple<");
  for (int i = 0; i < problem.operand_count(); ++i) {
    const Access access = problem.is_missing(i) ? Access::constant : plan.accesses[i];
    shape.add(i > 0 ? ", Read<" : "Read<", problem.stored[i], ", ",
              i == 0 ? problem.cast[0] : problem.stored[i], ", ", Enumerator(kAccessNames, access),
              ">");
  }
  constexpr const char* kHomes[] = {"RowHome::registers", "RowHome::memory", "RowHome::grid"};
  constexpr const char* kAxes[] = {"RowAxes::matrix", "RowAxes::stacked", "RowAxes::nested"};
  shape.add(">, ", Enumerator(kHomes, plan.home), ", ", Enumerator(kAxes, plan.axes), ", ",
            plan.lanes, ", ", plan.width, ", ", plan.packets, ", ", plan.is_full, ", ",
            plan.most_threads, ">");
  return {"rowwise/rowwise", Tokens(), "Rowwise", shape, plan.least_blocks};
}

void launch_rows(const Queue& queue, const RowProblem& problem, const RowwisePlan& plan) {
  const LoadedKernel kernel = queue.context().kernel(source_for(problem, plan));
  KernelArguments<RowTiling> arguments{plan.tiling, {}, problem.arrays};
  if (plan.home != RowHome::grid) return queue.launch(kernel, plan.launch, &arguments);
  Lease totals(queue, plan.launch.scratch);
  arguments.scratch = totals.scratch();
  for (; arguments.tiling.pass <= problem.program().folds; ++arguments.tiling.pass) {
    queue.launch(kernel, plan.launch, &arguments);
    totals.mark_use(queue);
  }
}

}  // namespace

SubtreeSums run_rows(const Queue& queue, RowProblem problem,
                     const std::function<void*(int64_t)>& allocate) {
  check_length(problem);
  const RowwisePlanner whole(problem, queue.facts(), tuning());
  RowwisePlan plan = whole.plan();
  const int sums = problem.program().sums;
  if (sums == 0) {
    launch_rows(queue, problem, plan);
    return {};
  }
  if (!whole.suits_sums()) {
    // One kernel gives the gradient of x, and another reads the arrays again for the sums.
    const bool centres = problem.function == RowFunction::layer_norm_gradients;
    void* saved = allocate(problem.sequences() * kSavedRowBytes);
    const auto plan_for = [&](RowFunction function) {
      problem.function = function;
      plan = RowwisePlanner(problem, queue.facts(), tuning()).plan();
      plan.tiling.saved = saved;
    };
    plan_for(centres ? RowFunction::layer_norm_gradient : RowFunction::rms_norm_gradient);
    launch_rows(queue, problem, plan);
    plan_for(centres ? RowFunction::layer_norm_weight_gradient
                     : RowFunction::rms_norm_weight_gradient);
  }
  const int64_t subtrees = ceil_div(problem.sequences(), plan.tiling.summed_rows);
  plan.tiling.sums = allocate(subtrees * sums * plan.tiling.sums_pitch * size_of(problem.working));
  launch_rows(queue, problem, plan);
  return {plan.tiling.sums, subtrees, plan.tiling.sums_pitch};
}

}  // namespace monofold::detail::gpu
