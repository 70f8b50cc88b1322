// Reductions on the GPU.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/tuning.hpp>

#include "runtime/cuda/tuned_kernels.hpp"

namespace monofold::detail::gpu {

// The problem has at least one sequence.
void reduce(const Queue& queue, const OperatorSource& op, const Problem& problem,
            const Tuning& numbers = tuning());

// Its parts, for a call that has general kernels of its own. The first launches nothing if it
// returns false.
bool try_reduce(const Queue& queue, const TunedKernels& tuned, const OperatorSource& op,
                const Problem& problem, const Tuning& numbers = tuning());
KernelSource general_reduction(const Queue& queue, const OperatorSource& op,
                               const Problem& problem);
void reduce_generally(const Queue& queue, const OperatorSource& op, const Problem& problem);

}  // namespace monofold::detail::gpu
