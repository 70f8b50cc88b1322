// The segmented calls that vector loops take: sums and extremes of elements in their own order.
#pragma once

#include "cpu/row_blocks.hpp"
#include "segment_call.hpp"

namespace monofold::detail::cpu {

// Returns whether it has run the call.
bool try_vector_segments(const SegmentCall& call, const SegmentLoops& loops, const Rows& rows);

}  // namespace monofold::detail::cpu
