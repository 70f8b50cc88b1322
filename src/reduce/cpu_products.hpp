// Long products in the cheapest order, where that is sure to round as the tree order does.
#pragma once

#include "reduce/cpu.hpp"

namespace monofold::detail::cpu {

// False, with the results yet to be written, unless the problem is such a product and all its
// results are sure.
bool try_multiply_in_any_order(const Problem& problem, const Loops& loops);

}  // namespace monofold::detail::cpu
