// A block checks the column indices of one tile, and narrows them if it can.
#pragma once

#include <monofold/detail/device/for_each.cuh>
#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/sparse/layout.hpp>

namespace monofold::detail::cuda {

template <class Column>
struct NarrowTiles {
  using Arguments = NarrowArguments;
  static constexpr int kMaxThreads = kStepThreads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const auto* columns = static_cast<const Column*>(call.indices);
    const bool has_cuts = call.findings->bad_offset == 0;
    const int64_t first = (has_cuts ? call.tiling.cut(block_index())->entry : 0) + thread_index();
    const int64_t end = has_cuts ? call.tiling.cut(block_index() + 1)->entry : 0;
    const auto bound = static_cast<uint64_t>(call.columns);

    // A negative index is a huge one.
    Span span{bound, 0};
    for (int64_t i = first; i < end; i += kStepThreads) {
      const auto column = static_cast<uint64_t>(int64_t{columns[i]});
      span = {min(span.low, column), max(span.high, column)};
    }
    for (int64_t i = first; span.high >= bound && i < end; i += kStepThreads) {
      if (static_cast<uint64_t>(int64_t{columns[i]}) < bound) continue;
      raise_finding(call.findings->bad_index, ~static_cast<uint64_t>(i));
    }
    span = of_block(span);

    const bool narrow = span.high < bound && span.high <= span.low + highest<uint16_t>();
    if (thread_index() == 0) {
      call.narrow.lowest[block_index()] =
          narrow ? static_cast<int64_t>(min(span.low, span.high)) : NarrowColumns::kWide;
      if (narrow) fetch_add(&call.findings->narrow_tiles, uint64_t{1});
    }
    for (int64_t i = first; narrow && i < end; i += kStepThreads) {
      call.narrow.distances[i] =
          static_cast<uint16_t>(static_cast<uint64_t>(columns[i]) - span.low);
    }
    if (!narrow && block_index() % kSampledTiles == 0) judge_scatter(call, first, end);
  }

 private:
  struct Span {
    uint64_t low;
    uint64_t high;
  };

  // It counts the sectors by their hashes, and so finds somewhat too few.
  MONOFOLD_DEVICE static void judge_scatter(const Arguments& call, int64_t first, int64_t end) {
    constexpr int kHashBits = 13;
    constexpr int kHashes = 1 << kHashBits;
    auto& counts = shared<Array<int, kHashes + 1>>();
    for (int i = thread_index(); i <= kHashes; i += kStepThreads) counts[i] = 0;
    sync_block();
    int sectors = 0;
    for (int64_t i = first; i < end; i += kStepThreads) {
      const auto sector =
          static_cast<uint32_t>(static_cast<const Column*>(call.indices)[i] >> call.sector_bits);
      const auto hash = static_cast<int>(sector * 0x9e3779b1U >> (32 - kHashBits));
      sectors += fetch_add(&counts[hash], 1) == 0 ? 1 : 0;
    }
    fetch_add(&counts[kHashes], sectors);
    sync_block();
    if (thread_index() == 0 && 5 * int64_t{counts[kHashes]} > 3 * (end - first))
      fetch_add(&call.findings->scattered_tiles, uint64_t{1});
  }

  MONOFOLD_DEVICE static Span of_block(Span span) {
    auto& of_warps = shared<Array<Span, kStepThreads / kWarpSize>>();
    span = {~WarpMaximum{}(~span.low), WarpMaximum{}(span.high)};
    if (lane_index() == 0) of_warps[warp_index()] = span;
    sync_block();
    for (const Span& other : of_warps.items) {
      span = {min(span.low, other.low), max(span.high, other.high)};
    }
    return span;
  }
};

}  // namespace monofold::detail::cuda
