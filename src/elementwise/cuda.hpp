#pragma once

#include <monofold/detail/plan/problem.hpp>

#include "runtime/cuda/queue.hpp"

namespace monofold::detail::gpu {

// `function` is a place in ElementwiseFunctions, or kCast. All of the problem's axes are kept.
void elementwise(const Queue& queue, int function, const Problem& problem);

}  // namespace monofold::detail::gpu
