// Plans and launches reductions.
#pragma once

#include <monofold/plan/problem.hpp>
#include <monofold/plan/tuning.hpp>

#include "cuda/queue.hpp"

namespace monofold::detail::gpu {

// There is at least one sequence.
void reduce(const Queue& queue, const OperatorSource& op, const Problem& problem,
            const Tuning& numbers = tuning());

}  // namespace monofold::detail::gpu
