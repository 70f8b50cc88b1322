#include <monofold/detail/select/plan.hpp>

#include "runtime/cuda/job.hpp"
#include "select/problem.hpp"

namespace monofold::detail::gpu {
namespace {

template <class Goals>
void select(const Queue& queue, const Tokens& source, const Problem& problem, const Goals& own,
            int goals, int digits) {
  check_length(problem);
  SelectPlan<Goals> plan = plan_select(problem, own, goals, digits, queue.facts(), tuning());
  const bool is_split = plan.tiling.parts > 1;
  const LoadedKernel kernel = queue.context().kernel(
      plan.short_length > 0
          ? KernelSource("select/select", Tokens(), "SelectShort", source, plan.short_length)
          : KernelSource("select/select", Tokens(), "Select", source, is_split));
  if (!is_split) return run(queue, kernel, problem, plan);

  Lease totals(queue, plan.launch.scratch);
  KernelArguments<SelectTiling<Goals>> arguments{plan.tiling, totals.scratch(), problem.arrays};
  queue.clear(arguments.scratch.plain, static_cast<std::size_t>(plan.launch.scratch.plain_bytes));
  for (int& launch = arguments.tiling.launch; launch <= digits + 1; ++launch) {
    if (launch > digits) plan.launch.blocks /= plan.tiling.parts;
    queue.launch(kernel, plan.launch, &arguments);
    totals.mark_use(queue);
  }
}

}  // namespace

void quantile(const Queue& queue, QuantileProblem problem) {
  const Tokens source("QuantileSource<", problem.stored[0], ", ", problem.has_mask(), ", ",
                      problem.arrays.layout.folded.rank > 1, ">");
  for (std::span<const double> q = problem.q; !q.empty();) {
    const auto count = static_cast<int>(min<std::size_t>(q.size(), kMostQuantiles));
    QuantileGoals goals{problem.rule, problem.stride, {}};
    std::copy_n(q.begin(), count, goals.q);
    select(queue, source, problem, goals, count, problem.element_size(0));
    problem.arrays.operands[problem.op.inputs].data += count * problem.stride;
    q = q.subspan(count);
  }
}

void select_top_k(const Queue& queue, const TopKProblem& problem) {
  constexpr int kThreads = 256;
  const int64_t candidates = problem.sequences() * problem.k;
  Lease memory(queue, {.plain_bytes = 2 * candidates * int64_t{sizeof(TopCandidate)} +
                                      problem.sequences() * int64_t{sizeof(TopThreshold)}});
  auto* lists = static_cast<TopCandidate*>(memory.scratch().plain);
  TopKGoal goal{top_keys_of(problem), problem.k, false,
                reinterpret_cast<TopThreshold*>(lists + 2 * candidates)};
  select(queue, Tokens("TopKSource"), problem, goal, 1, problem.element_size(0));
  memory.mark_use(queue);
  goal.finds_position = true;
  select(queue, Tokens("TopKSource"), problem, goal, 1,
         floor_log2(problem.length()) / kDigitBits + 1);

  const LoadedKernel sort =
      queue.context().kernel({"select/top_k", Tokens(), "SortTopK", kThreads});
  KernelArguments<TopKSortTiling> arguments{
      {goal, problem.element_size(2), problem.lies_in_columns(), 0, nullptr, lists},
      {},
      problem.arrays};
  for (TopKSortTiling& tiling = arguments.tiling;; tiling.run = max<int64_t>(2 * tiling.run, 1)) {
    const int64_t count = tiling.run == 0 ? problem.sequences() * problem.length() : candidates;
    const int64_t blocks =
        min<int64_t>(ceil_div(count, kThreads), 64 * queue.facts().multiprocessors);
    queue.launch(sort, {blocks, kThreads, 1, {}}, &arguments);
    memory.mark_use(queue);
    if (tiling.run >= problem.k) return;
    tiling.from = tiling.to;
    tiling.to = tiling.to == lists ? lists + candidates : lists;
  }
}

}  // namespace monofold::detail::gpu
