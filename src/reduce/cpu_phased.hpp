// Sums of long sequences whose order runs across that of memory, read as memory has them.
#pragma once

#include "reduce/cpu.hpp"

namespace monofold::detail::cpu {

// False, with the results yet to be written, unless the problem is of that kind and plain
// arithmetic has the operator's bits.
bool try_sum_in_phases(const Problem& problem, const Loops& loops);

}  // namespace monofold::detail::cpu
