// Reductions with `where` or `initial`, on the CPU.
#pragma once

#include <monofold/detail/cpu/loops.hpp>
#include <monofold/detail/plan/problem.hpp>
#include <monofold/ops/parts/builtin.hpp>

namespace monofold::detail::cpu {

struct MaskedReduction {
  Problem problem;
  const Loops* loops;
  const Operand* mask;  // or null
  Neutral neutral;
  bool gives_index;
  const void* initial;  // as the operator's Input, or null
};

void reduce_masked(const MaskedReduction& reduction);

}  // namespace monofold::detail::cpu
