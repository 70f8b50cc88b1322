// Finishes a sum of which another kernel has left the subtrees.
#pragma once

#include "core/target.hpp"

namespace monofold::detail {

// The subtrees lie along the first axis. Only the result is rounded to the type of `out`.
void sum_subtrees(const Target& target, const InputView& totals, const OutputView& out);

}  // namespace monofold::detail
