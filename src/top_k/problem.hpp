// A call of top_k, in the form that back ends take.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/top_k.hpp>

namespace monofold::detail {

// The operands are x, values and indices. There is at least one sequence, and k is at least 1.
struct TopKProblem : Problem {
  int64_t k;
  TopKMode mode;
};

// The shape of both results. Throws unless `x` has a top k along that axis.
Dims top_k_shape(const InputView& x, int64_t k, int64_t axis);

namespace cpu {
void top_k(const TopKProblem& problem);
}

namespace gpu {
class Queue;
void top_k(const Queue& queue, TopKProblem problem);
}  // namespace gpu

}  // namespace monofold::detail
