// Segmented calls on the CPU, with one operator.
#pragma once

#include "cpu/row_blocks.hpp"
#include "segment_call.hpp"

namespace monofold::detail::cpu {

void run_segments(const SegmentCall& call, const SegmentLoops& loops, const Rows& rows);

}  // namespace monofold::detail::cpu
