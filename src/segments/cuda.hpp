// Segmented calls on a GPU.
#pragma once

#include "runtime/cuda/queue.hpp"
#include "segments/call.hpp"

namespace monofold::detail::gpu {

// For a reverse scan, `rows` is the mirror image.
void run_segments(const Queue& queue, const OperatorSource& op, const SegmentCall& call,
                  const CutRows& rows);

}  // namespace monofold::detail::gpu
