// Segmented calls on a GPU.
#pragma once

#include "cuda/queue.hpp"
#include "segment_call.hpp"

namespace monofold::detail::gpu {

// For a reverse scan, `rows` is the mirror image.
void run_segments(const Queue& queue, const OperatorSource& op, const SegmentCall& call,
                  const CutRows& rows);

// The type of the positions that a kernel finds its entries by.
inline const char* order_type(const InputView* order) {
  return order == nullptr ? "InOrder" : facts(order->dtype()).spelling;
}

}  // namespace monofold::detail::gpu
