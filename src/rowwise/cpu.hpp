// Row programs on the CPU.
#pragma once

#include <monofold/detail/rowwise/problem.hpp>

#include <functional>

namespace monofold::detail::cpu {

// There is at least one element. allocate(bytes) gives memory that lasts as long as the call.
SubtreeSums run_rows(const RowProblem& problem, const std::function<void*(int64_t)>& allocate);

}  // namespace monofold::detail::cpu
