// A checked call of sample, and its two back ends.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/sample/masses.hpp>

namespace monofold::detail {

// The operands are those of sample/masses.hpp. There is at least one row, and it has elements.
struct SampleProblem : Problem {
  SampleOptionSources options;
};

namespace cpu {
void sample(const SampleProblem& problem);
}

namespace gpu {
class Queue;
void sample(const Queue& queue, const SampleProblem& problem);
}  // namespace gpu

}  // namespace monofold::detail
