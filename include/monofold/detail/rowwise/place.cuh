// Which elements of which row a thread of a row program takes.
#pragma once

#include <monofold/detail/device/row_source.cuh>
#include <monofold/detail/rowwise/tilings.hpp>

namespace monofold::detail::cuda {

// Each Read is of an input, and the last of the output. A missing weight's access is `constant`.
// If a row is nested along several axes, no packet crosses the end of one. If it `IsFull`, so is
// every worker's every chunk.
template <class TheProgram, class TheReads, RowHome Home, RowAxes Axes, int Lanes, int Width,
          int Packets, bool IsFull, int MostThreads>
struct RowShape {
  using Program = TheProgram;
  using Reads = TheReads;
  using Arguments = KernelArguments<RowTiling, kFieldCount<Reads>>;
  static constexpr RowHome kHome = Home;
  static constexpr bool kNested = Axes == RowAxes::nested;
  static constexpr bool kIsMatrix = Axes == RowAxes::matrix;
  static constexpr int kLanes = Lanes;
  static constexpr int kWidth = Width;
  static constexpr int kPackets = Packets;
  static constexpr int kChunk = Lanes * Width * Packets;
  static constexpr bool kIsFull = IsFull;
  static constexpr int kMostThreads = MostThreads;
};

template <class Shape>
struct RowPlace {
  MONOFOLD_DEVICE explicit RowPlace(const typename Shape::Arguments& call) {
    constexpr bool kHasParts = Shape::kHome == RowHome::grid || Shape::Program::kFolds == 0;
    const RowTiling& tiling = call.tiling;
    const auto block = static_cast<int>(block_index());
    const int strip = kHasParts ? block / tiling.parts : block;
    const int unit = thread_index() / Shape::kLanes;
    const bool is_alone = (Shape::kLanes > 1 && Shape::kLanes < kWarpSize) || tiling.workers == 1;
    part = kHasParts ? block - strip * tiling.parts.value() : 0;
    lane = thread_index() & (Shape::kLanes - 1);
    worker = is_alone ? 0 : warp_index();
    row = int64_t{strip} * tiling.rows + (is_alone ? unit : Shape::kLanes == 1 ? lane_index() : 0);
    const int chunks = Shape::kHome == RowHome::registers ? 1 : tiling.chunks;
    first = (int64_t{part} * tiling.workers + worker) * chunks * Shape::kChunk;
    const auto left = clamp<int64_t>(call.arrays.layout.folded.count - first, 0, Shape::kChunk);
    count = Shape::kIsFull ? Shape::kChunk : in_register(static_cast<int>(left));
  }

  int part;
  int lane;
  int worker;
  int64_t row;    // or group of rows that are summed
  int64_t first;  // of the worker's elements
  int count;      // in its first chunk
};

}  // namespace monofold::detail::cuda
