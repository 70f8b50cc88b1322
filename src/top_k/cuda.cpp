#include <monofold/detail/top_k/plan.hpp>
#include <monofold/error.hpp>

#include <cstring>

#include "core/message.hpp"
#include "reduce/cuda.hpp"
#include "runtime/cuda/job.hpp"
#include "top_k/problem.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr const char* kTopKScopeNames[] = {"TopKScope::block", "TopKScope::warp",
                                           "TopKScope::column"};
constexpr const char* kTopKRunsNames[] = {"TopKRuns::scattered", "TopKRuns::contiguous",
                                          "TopKRuns::reduced"};

// The reduction that leaves the best value of each whole run.
Problem problem_of_runs(const TopKProblem& whole, int run, const TopKTiling& tiling) {
  const int size = whole.element_size(0);
  const int64_t runs = whole.length() / run;
  Problem problem = whole.slice(0, run);
  problem.op = {.state_bytes = max(size, 4), .any_order = true, .inputs = 1, .outputs = 1};
  Extents& kept = problem.arrays.layout.kept;
  Operand& x = problem.arrays.operands[0];
  Operand& out = problem.arrays.operands[1] = {};
  out.data = static_cast<char*>(tiling.maxima);
  int64_t stride = tiling.maxima_pitch * size;
  for (int axis = 0; axis < kept.rank; stride *= kept.extents[axis++])
    out.kept_strides[axis] = stride;
  // The runs become one more kept axis.
  const auto insert = [&](int64_t* list, int64_t value) {
    std::copy_backward(list + 1, list + kept.rank, list + kept.rank + 1);
    list[1] = value;
  };
  insert(kept.extents, runs);
  insert(x.kept_strides, run * x.folded_strides[0]);
  insert(out.kept_strides, size);
  ++kept.rank;
  kept.count *= runs;
  return problem;
}

Tokens ranks_type(const TopKProblem& problem, RankFormat rank) {
  return Tokens("Ranks<", problem.stored[0],
                problem.mode == TopKMode::largest ? ", Prefer::largest, " : ", Prefer::smallest, ",
                rank.position_words, ">");
}

KernelSource source_for(const TopKProblem& problem, RankFormat rank, const TopKPlan& plan) {
  return {"top_k/top_k",
          Tokens(),
          "TopK",
          ranks_type(problem, rank),
          problem.stored[2],
          Enumerator(kTopKScopeNames, plan.scope),
          Enumerator(kTopKRunsNames, plan.runs),
          plan.run,
          plan.unroll,
          plan.slots,
          plan.sorted_each,
          plan.split};
}

TopKPlan require_room(const TopKProblem& problem, const std::optional<TopKPlan>& plan) {
  if (plan) return *plan;
  throw ValueError(join("k is ", problem.k, ", which for ", problem.length(), " elements of ",
                        problem.stored[0], " needs more shared memory than this GPU has"));
}

bool try_lists(const Queue& queue, const TunedKernels& tuned, TopKProblem problem,
               RankFormat rank) {
  const int k = problem.k;
  const OperatorSource op{
      Tokens("#include <monofold/detail/top_k/list.cuh>\n"),
      Tokens("TopKList<", ranks_type(problem, rank), ", ", ceil_pow2(k), ", ",
             list_bundle(problem, k, tuning()), ", ", fits_in_doubles(problem, rank), ">")};
  problem.op.state_bytes = ceil_pow2(k) * rank.bytes;
  std::memcpy(problem.arrays.parameters.bytes, &k, sizeof(k));
  return try_reduce(queue, tuned, op, problem, tuning_for_lists(problem, tuning()));
}

bool try_maxima(const Queue& queue, const TunedKernels& tuned, const TopKProblem& problem,
                RankFormat rank, TopKPlan plan) {
  if (!suits_run_maxima(problem, plan.run)) {
    const char* best = problem.mode == TopKMode::largest ? "max" : "min";
    return try_reduce(queue, tuned, builtin_source(best, problem.stored[0]),
                      problem_of_runs(problem, plan.run, plan.tiling));
  }
  const int64_t bytes = problem.sequences() * plan.tiling.maxima_pitch * problem.element_size(0);
  plan.launch = {ceil_div(bytes, 2 * kVectorBytes * kReduceThreads), kReduceThreads, 1, {}};
  return try_run(queue, tuned,
                 {"top_k/maxima", Tokens(), "RunMaxima", ranks_type(problem, rank), plan.run},
                 problem, plan);
}

bool try_selection(const Queue& queue, const TunedKernels& tuned, const TopKProblem& problem,
                   RankFormat rank) {
  TopKPlan plan =
      require_room(problem, TopKPlanner(problem, problem.k, rank, queue.facts(), tuning()).plan());
  const auto kernel = tuned.find(source_for(problem, rank, plan));
  if (!kernel) return false;
  if (plan.runs != TopKRuns::reduced) {
    run(queue, *kernel, problem, plan);
    return true;
  }
  const int64_t runs = problem.sequences() * plan.tiling.maxima_pitch;
  Lease maxima(queue, {.plain_bytes = runs * problem.element_size(0)});
  plan.tiling.maxima = maxima.scratch().plain;
  if (!try_maxima(queue, tuned, problem, rank, plan)) return false;
  run(queue, *kernel, problem, plan);
  maxima.mark_use(queue);
  return true;
}

}  // namespace

void top_k(const Queue& queue, TopKProblem problem) {
  check_length(problem);
  if (problem.k * 8 >= problem.length()) order_by_output(problem);
  const RankFormat rank = choose_rank_format(problem, tuning().top_k_position_words);
  // The general kernel does not depend on whether positions fit beside the keys.
  const RankFormat wide = choose_rank_format(problem, max(rank.position_words, 1));
  const auto general_plan = [&] {
    return require_room(
        problem, TopKPlanner(problem, problem.k, wide, queue.facts(), tuning()).plan_general());
  };
  const auto general = [&] { return std::vector{source_for(problem, wide, general_plan())}; };
  const TunedKernels tuned(queue, problem, std::cref(general));
  if (suits_lists(problem, problem.k, rank, tuning())
          ? try_lists(queue, tuned, problem, rank)
          : try_selection(queue, tuned, problem, rank)) {
    return;
  }
  run(queue, general().front(), problem, general_plan());
}

}  // namespace monofold::detail::gpu
