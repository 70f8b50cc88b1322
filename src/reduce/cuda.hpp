// Plans and launches reductions.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/tuning.hpp>

#include "runtime/cuda/queue.hpp"

namespace monofold::detail::gpu {

// There is at least one sequence.
void reduce(const Queue& queue, const OperatorSource& op, const Problem& problem,
            const Tuning& numbers = tuning());

}  // namespace monofold::detail::gpu
