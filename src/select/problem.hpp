// Selections, in the form that back ends take.
#pragma once

#include <monofold/detail/select/keys.hpp>

#include <span>

#include "top_k/problem.hpp"

namespace monofold::detail {

// The operands are x, perhaps a mask, and the first quantile's results. There is at least one
// sequence.
struct QuantileProblem : Problem {
  QuantileRule rule;
  std::span<const double> q;
  int64_t stride;  // between the results of one sequence

  bool has_mask() const { return op.inputs == 2; }
};

TopKeys top_keys_of(const TopKProblem& problem);

namespace cpu {
void quantile(const QuantileProblem& problem);
void select_top_k(const TopKProblem& problem);
}  // namespace cpu

namespace gpu {
void quantile(const Queue& queue, QuantileProblem problem);
void select_top_k(const Queue& queue, const TopKProblem& problem);
}  // namespace gpu

}  // namespace monofold::detail
