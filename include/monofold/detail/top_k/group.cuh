// The threads that select from one sequence: those of a block, or of one warp.
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/top_k/tilings.hpp>

namespace monofold::detail::cuda {

// All threads of the group call every method.
template <bool WholeBlock>
class ThreadGroup {
 public:
  static constexpr bool kIsBlock = WholeBlock;

  MONOFOLD_DEVICE static int index() { return WholeBlock ? thread_index() : lane_index(); }
  MONOFOLD_DEVICE static int count() { return WholeBlock ? block_size() : kWarpSize; }
  MONOFOLD_DEVICE static void sync() { WholeBlock ? sync_block() : sync_warp(); }

  // Calls visit(i) for this thread's share of 0 to end - 1.
  template <class Visit>
  MONOFOLD_DEVICE static void share(int end, const Visit& visit) {
    MONOFOLD_NO_UNROLL
    for (int i = index(); i < end; i += count()) visit(i);
  }

  // Every thread gets the result. In a block, these are barriers.
  MONOFOLD_DEVICE uint32_t sum(uint32_t mine) {
    return WholeBlock ? warp_sum(of_warps(warp_sum(mine))) : warp_sum(mine);
  }
  MONOFOLD_DEVICE uint32_t largest(uint32_t mine) {
    return WholeBlock ? warp_max(of_warps(warp_max(mine))) : warp_max(mine);
  }

  struct Places {
    int first;  // of this warp
    int count;  // of the group
  };

  // Where each warp's items go, if it has so many and they follow those of the warps before it.
  MONOFOLD_DEVICE Places places_for(int in_warp) {
    if constexpr (!WholeBlock) return {0, in_warp};
    const uint32_t each = of_warps(static_cast<uint32_t>(in_warp));
    return {static_cast<int>(warp_sum(lane_index() < warp_index() ? each : 0)),
            static_cast<int>(warp_sum(each))};
  }

 private:
  struct Words {
    uint32_t of[2][kTopKMaxThreads / kWarpSize];
  };

  // Lane i gets the word of warp i, or 0. Calls take turns in two arrays, and so need one barrier.
  MONOFOLD_DEVICE uint32_t of_warps(uint32_t word) {
    uint32_t* words = shared<Words>().of[turn_ ^= 1];
    if (lane_index() == 0) words[warp_index()] = word;
    sync_block();
    return lane_index() * kWarpSize < block_size() ? words[lane_index()] : 0;
  }

  int turn_ = 0;
};

}  // namespace monofold::detail::cuda
