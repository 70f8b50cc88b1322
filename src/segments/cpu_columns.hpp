// Segmented reductions of many columns on the CPU.
#pragma once

#include <monofold/detail/cpu/loops.hpp>

#include "segments/call.hpp"
#include "segments/cpu_row_blocks.hpp"

namespace monofold::detail::cpu {

// False if the call is another, or its columns are better taken one at a time.
bool try_reduce_columns(const SegmentCall& call, const Loops& loops, const Rows& rows);

}  // namespace monofold::detail::cpu
