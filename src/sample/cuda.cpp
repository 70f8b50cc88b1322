#include <monofold/detail/sample/plan.hpp>

#include "runtime/cuda/job.hpp"
#include "sample/problem.hpp"

namespace monofold::detail::gpu {

void sample(const Queue& queue, const SampleProblem& problem) {
  SamplePlan plan = plan_sample(problem, problem.element_size(1), queue.facts(), tuning());
  plan.tiling.index_bytes = problem.element_size(kSampledIndex);
  plan.tiling.options = problem.options;
  const bool is_dense = problem.arrays.operands[0].folded_strides[0] == problem.element_size(0);
  run(queue,
      KernelSource("sample/sample", Tokens(), "Sample", problem.stored[0], problem.cast[0],
                   is_dense, plan.tiling.parts > 1, plan.least_blocks),
      problem, plan);
}

}  // namespace monofold::detail::gpu
