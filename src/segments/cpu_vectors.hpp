// The segmented calls that vector loops take: sums and extremes of elements in their own order.
#pragma once

#include "segments/call.hpp"
#include "segments/cpu_row_blocks.hpp"

namespace monofold::detail::cpu {

// Returns whether it has run the call.
bool try_vector_segments(const SegmentCall& call, const BlockLoops& loops, const Rows& rows);

}  // namespace monofold::detail::cpu
