// Reductions of long sequences whose order runs across that of memory, such as a whole matrix in
// Fortran order.
#pragma once

#include "reduce/cpu.hpp"

namespace monofold::detail::cpu {

// False, with nothing done, unless the problem is of that kind.
bool try_reduce_transposed(const Problem& problem, const Loops& loops);

}  // namespace monofold::detail::cpu
