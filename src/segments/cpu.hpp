// Segmented calls on the CPU, with one operator.
#pragma once

#include <monofold/detail/cpu/loops.hpp>

#include "segments/call.hpp"
#include "segments/cpu_row_blocks.hpp"

namespace monofold::detail::cpu {

void run_segments(const SegmentCall& call, const Loops& loops, const Rows& rows);

}  // namespace monofold::detail::cpu
