// Reductions on the CPU. Several operators' loops can run over each tile while it is cached.
#pragma once

#include <monofold/detail/plan/problem.hpp>

#include <span>

namespace monofold::detail::cpu {

struct Loops;

struct Reduction {
  const Problem* problem;
  const Loops* loops;
};

// The problems have the same layout and inputs, and at least one sequence.
void reduce(std::span<const Reduction> reductions);

}  // namespace monofold::detail::cpu
