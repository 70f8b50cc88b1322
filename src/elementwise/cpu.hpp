#pragma once

#include <monofold/detail/plan/problem.hpp>

namespace monofold::detail::cpu {

// `function` is a place in ElementwiseFunctions, or kCast. All of the problem's axes are kept.
void elementwise(int function, const Problem& problem);

}  // namespace monofold::detail::cpu
