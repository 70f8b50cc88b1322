// Stream compaction in one pass. A tile counts its flags, and learns from the scan's look-back
// where its elements go. Only the chosen ones are loaded.
#pragma once

#include <monofold/detail/scan/compaction.hpp>
#include <monofold/detail/scan/look_back.cuh>
#include <monofold/ops/sum.hpp>

namespace monofold::detail::cuda {

// Item is an unsigned type of the results' size, or Bits128. If it `IsDense`, no array has gaps.
template <class Item, bool GivesPositions, bool IsDense>
struct Compress {
  using Arguments = CompressArguments;
  static constexpr int kMaxThreads = kCompressWarps * kWarpSize;
  static constexpr int kMinBlocks = 4;

  MONOFOLD_DEVICE static void run(const Arguments& arguments) {
    const Compaction& call = arguments.call;
    Memory& memory = shared<Memory>();
    const int tiles = static_cast<int>(grid_size());
    if (thread_index() == 0) memory.tag = read_launch_tag(arguments.scratch.tagged);

    // A warp takes its elements in steps, and each lane has the flags of one step.
    const int64_t first =
        int64_t{block_index()} * kCompressTile + warp_index() * kWarpSize * kWarpSize;
    const uint32_t flags = load_flags(call.condition, first);
    const uint32_t of_warp = warp_sum(count_ones(flags));
    if (lane_index() == 0) memory.warps[warp_index()] = of_warp;
    Array<Item, kBatch> items = load(call, first, 0, flags);
    sync_block();

    const uint32_t own = lane_index() < kCompressWarps ? memory.warps[lane_index()] : 0;
    const uint32_t of_tile = warp_sum(own);
    const LookBack<Add, 0> look_back{
        {arguments.scratch.tagged + 1, 1, memory.tag, kBackOff}, tiles, 0, block_index()};
    look_back.template find_siblings<kCompressWarps>(Add{}, of_tile, ChunkEnds<uint64_t, false>{},
                                                     memory.siblings);
    sync_block();
    int64_t before = 0;
    MONOFOLD_NO_UNROLL
    for (int i = count_ones(block_index()) - 1; i >= 0; --i) before += memory.siblings[i];
    if (thread_index() == 0 && block_index() + 1 == grid_size()) {
      retire_launch_tag(arguments.scratch.tagged, memory.tag, 1);
      store_element(call.count, before + of_tile);
    }

    before += warp_sum(lane_index() < warp_index() ? own : 0);
    const auto room = static_cast<int>(clamp<int64_t>(call.room - before, 0, kCompressTile));
    const int64_t stride = IsDense ? sizeof(Item) : call.out_stride;
    char* to = call.out + before * stride;
    int done = 0;
    MONOFOLD_NO_UNROLL
    for (int step = 0;;) {
      MONOFOLD_UNROLL
      for (int k = 0; k < kBatch; ++k) {
        const uint32_t lanes = shuffle(flags, step + k);
        const int place = done + count_ones(lanes & (own_bit() - 1));
        if ((lanes & own_bit()) != 0 && place < room)
          *reinterpret_cast<Item*>(to + place * stride) = items[k];
        done += count_ones(lanes);
      }
      step += kBatch;
      if (step == kWarpSize) return;
      items = load(call, first, step, flags);
    }
  }

 private:
  using Add = Sum<uint64_t>;
  static constexpr int kBatch = min<int>(kWarpSize, 128 / sizeof(Item));
  static constexpr uint32_t kBackOff = 100;

  struct Memory {
    uint32_t tag;
    uint32_t warps[kCompressWarps];
    uint64_t siblings[kWarpSize];
  };

  MONOFOLD_DEVICE static uint32_t own_bit() { return 1U << lane_index(); }

  MONOFOLD_DEVICE static uint32_t load_flags(const InCOrder& condition, int64_t first) {
    const auto left = static_cast<int>(min<int64_t>(condition.axes.count - first, kCompressTile));
    uint32_t flags = 0;
    if (IsDense && left >= kWarpSize * kWarpSize &&
        reinterpret_cast<uint64_t>(condition.data) % sizeof(Vector) == 0) [[likely]] {
      const auto* own = reinterpret_cast<const Vector*>(condition.data + first) + 2 * lane_index();
      const Vector halves[] = {load_cached(own), load_cached(own + 1)};
      MONOFOLD_UNROLL
      for (int i = 0; i < 8; ++i) {
        // Sets the top bit of each byte that is not 0. The product brings the four together.
        const uint32_t word = halves[i / 4].words[i % 4];
        const uint32_t tops = (((word & 0x7f7f7f7fU) + 0x7f7f7f7fU) | word) & 0x80808080U;
        flags |= (tops * 0x204081U) >> 28 << (4 * i);
      }
      return flags;
    }
    constexpr int kAtOnce = 8;
    MONOFOLD_NO_UNROLL
    for (int step = 0; step * kWarpSize < left && step < kWarpSize; step += kAtOnce) {
      char bytes[kAtOnce];
      MONOFOLD_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const int i = min((step + k) * kWarpSize + lane_index(), left - 1);
        bytes[k] = *(IsDense ? condition.data + first + i : condition.at(first + i));
      }
      MONOFOLD_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        const uint32_t lanes =
            ballot(bytes[k] != 0 && (step + k) * kWarpSize + lane_index() < left);
        if (lane_index() == step + k) flags = lanes;
      }
    }
    return flags;
  }

  MONOFOLD_DEVICE static Array<Item, kBatch> load(const Compaction& call, int64_t first, int step,
                                                  uint32_t flags) {
    const int64_t own = first + step * kWarpSize + lane_index();
    Array<Item, kBatch> items;
    MONOFOLD_UNROLL
    for (int k = 0; k < kBatch; ++k) {
      const int64_t i = own + k * kWarpSize;
      items[k] = {};
      if constexpr (GivesPositions) {
        items[k] = i;
      } else if ((shuffle(flags, step + k) & own_bit()) != 0) {
        items[k] = IsDense ? reinterpret_cast<const Item*>(call.x.data)[i]
                           : *reinterpret_cast<const Item*>(call.x.at(i));
      }
    }
    return items;
  }
};

}  // namespace monofold::detail::cuda
