// Block-wide folds in the tree order, and the tickets by which the last block to finish is found.
#pragma once

#include <monofold/detail/device/warp.cuh>

namespace monofold::detail::cuda {

template <class State>
struct WarpTotals {
  State of[kReduceThreads / kWarpSize];
};

// Folds `count` elements of a source, from `first` on; thread 0 gets the result. Each warp takes
// `warp_length` of them, a power of two. A barrier must come between two calls.
template <int Unroll, class Op, class Source>
MONOFOLD_DEVICE typename Op::State fold_with_block(const Op& op, const Source& source,
                                                   int64_t first, int64_t count,
                                                   int64_t warp_length) {
  auto& totals = shared<WarpTotals<typename Op::State>>();
  const int64_t skipped = warp_index() * warp_length;
  if (skipped < count) {
    const auto total = fold_plain_first<kWarpSize, Unroll>(op, source, first + skipped,
                                                           min(warp_length, count - skipped));
    if (lane_index() == 0) totals.of[warp_index()] = total;
  }
  sync_block();

  auto state = op.identity();
  if (warp_index() == 0) {
    const auto warps = static_cast<int>((count - 1) >> count_ones(warp_length - 1)) + 1;
    if (lane_index() < warps) state = totals.of[lane_index()];
    state = fold_warp<kReduceThreads / kWarpSize>(op, state, warps);
  }
  return state;
}

// Counts `share` of `total` as done, and tells whether that completed it. If so, the caller sees
// all that was written before the other shares were counted, and the ticket is zero again.
MONOFOLD_DEVICE bool completes(uint32_t* ticket, uint32_t share, uint32_t total) {
  if (fetch_add_release(ticket, share) + share != total) return false;
  acquire();
  *ticket = 0;
  return true;
}

struct Arrival {
  bool is_last;
};

// True in all threads of the last of `blocks` blocks to call it with this ticket.
MONOFOLD_DEVICE bool is_last_block(uint32_t* ticket, int blocks) {
  auto& arrival = shared<Arrival>();
  sync_block();
  if (thread_index() == 0) arrival.is_last = completes(ticket, 1, static_cast<uint32_t>(blocks));
  sync_block();
  return arrival.is_last;
}

}  // namespace monofold::detail::cuda
