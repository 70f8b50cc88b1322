// Plans and launches a row program.
#pragma once

#include <monofold/detail/rowwise/problem.hpp>

#include <functional>

#include "runtime/cuda/queue.hpp"

namespace monofold::detail::gpu {

// There is at least one element. allocate(bytes) gives memory that lasts as long as the call.
SubtreeSums run_rows(const Queue& queue, RowProblem problem,
                     const std::function<void*(int64_t)>& allocate);

}  // namespace monofold::detail::gpu
