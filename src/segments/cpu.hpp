// Segmented calls on the CPU, with one operator.
#pragma once

#include "segments/call.hpp"
#include "segments/cpu_row_blocks.hpp"

namespace monofold::detail::cpu {

void run_segments(const SegmentCall& call, const BlockLoops& loops, const Rows& rows);

}  // namespace monofold::detail::cpu
