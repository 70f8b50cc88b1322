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

void reduce_lists(const Queue& queue, Problem problem, int k, const Tokens& ranks, int rank_bytes) {
  const OperatorSource op{Tokens("#include <monofold/detail/top_k/list.cuh>\n"),
                          Tokens("TopKList<", ranks, ", ", ceil_pow2(k), ">")};
  problem.op.state_bytes = ceil_pow2(k) * rank_bytes;
  std::memcpy(problem.arrays.parameters.bytes, &k, sizeof(k));
  reduce(queue, op, problem, tuning_for_lists(problem, tuning()));
}

}  // namespace

void top_k(const Queue& queue, const TopKProblem& problem) {
  check_length(problem);
  const RankFormat rank = choose_rank_format(problem, tuning());
  const Tokens ranks(
      "Ranks<", problem.stored[0],
      problem.mode == TopKMode::largest ? ", Prefer::largest, " : ", Prefer::smallest, ",
      rank.position_words, ">");
  if (suits_lists(problem, problem.k, rank, tuning())) {
    return reduce_lists(queue, problem, problem.k, ranks, rank.bytes);
  }
  const auto plan = TopKPlanner(problem, problem.k, rank, queue.facts(), tuning()).plan();
  if (!plan) {
    throw ValueError(join("k is ", problem.k, ", which for ", problem.length(), " elements of ",
                          problem.stored[0], " needs more shared memory than this GPU has"));
  }
  const KernelSource source("top_k/top_k", Tokens(), "TopK", ranks, problem.stored[2],
                            kTopKScopeNames[static_cast<int>(plan->scope)], plan->contiguous,
                            plan->run, plan->unroll, plan->tiling.parts > 1);
  run(queue, source, problem, *plan);
}

}  // namespace monofold::detail::gpu
