// A sparse product with many columns. A warp stages its entries, and a lane then gathers `Width`
// neighbouring columns of x for each.
#pragma once

#include <monofold/detail/device/side_by_side.cuh>
#include <monofold/detail/segments/strips.cuh>
#include <monofold/detail/sparse/layout.hpp>
#include <monofold/ops/parts/semiring.hpp>

namespace monofold::detail::cuda {

// Indices have 32 bits. `Order` is the type of the positions of the values, or InOrder.
template <template <class> class Semiring, class Value, class X, class Y, class Order, int Width,
          int Run, int Blocks>
class Spmm {
 public:
  using Arguments = SpmmArguments;
  static constexpr int kMaxThreads = kStripThreads;
  static constexpr int kMinBlocks = Blocks;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const ProductArrays& arrays = call.arrays;
    const Strip<Run> strip(call.rows, call.strips, call.scratch, true);
    Stage& stage = shared<Array<Stage, kStripThreads / kWarpSize>>()[warp_index()];
    const int64_t origin = strip.first_entry();
    stage_entries(arrays, origin, strip.entries(), stage);

    const Op op{Semiring<T>{}};
    const char* x = arrays.x.data + strip.packet() * Width * arrays.x.column_stride;
    const auto fold_run = [&](int64_t entry, int count) {
      const auto first = static_cast<int>(entry - origin);
      Array<Packet<X, Width>, Run> factors;
      for_each_in_run<Run>(count, [&](int i) {
        factors[i] = *reinterpret_cast<const Packet<X, Width>*>(
            x + stage.columns[padded(first + i)] * arrays.x.row_stride);
      });
      return fold_unrolled<Run>(op, count, [&](int i) {
        const T value = convert<T>(stage.values[padded(first + i)][0]);
        typename Op::State products;
        MONOFOLD_UNROLL
        for (int j = 0; j < Width; ++j)
          products[j] = Semiring<T>::times(value, convert<T>(factors[i][j]));
        return products;
      });
    };
    strip.for_each_subrow([&](const SubrowOf<Run>& subrow) {
      strip.reduce(op, subrow, fold_run, [&](const typename Op::State& sums) {
        char* y = arrays.y.data + subrow.row * arrays.y.row_stride +
                  strip.packet() * Width * arrays.y.column_stride;
        Array<Y, Width> results;
        MONOFOLD_UNROLL
        for (int j = 0; j < Width; ++j) {
          results[j] = convert_result<Y>(
              arrays.scale(sums[j], [&] { return convert<T>(reinterpret_cast<const Y*>(y)[j]); }));
        }
        store_packet(y, results);
      });
    });
  }

 private:
  using T = Summed<X>;
  using Op = SideBySide<Semiring<T>, Width>;

  // Padding avoids bank conflicts between rows whose length is a power of two.
  MONOFOLD_DEVICE static constexpr int padded(int place) { return place + (place >> 5); }

  struct Stage {
    static constexpr int kPlaces = 2 * kSubrowLength / 32 * 33;

    Packet<Value, 1> values[kPlaces];
    uint32_t columns[kPlaces];
  };

  MONOFOLD_DEVICE static void stage_entries(const ProductArrays& arrays, int64_t origin, int count,
                                            Stage& stage) {
    // Most partitions have little over a subrow.
    constexpr int kTurns = kSubrowLength / kWarpSize + 1;
    const auto* values = static_cast<const Packet<Value, 1>*>(arrays.values);
    MONOFOLD_NO_UNROLL
    for (int first = lane_index(); first < count; first += kTurns * kWarpSize) {
      Array<uint32_t, kTurns> columns{};
      Array<Packet<Value, 1>, kTurns> own{};
      MONOFOLD_UNROLL
      for (int turn = 0; turn < kTurns; ++turn) {
        if (first + turn * kWarpSize >= count) continue;
        int64_t entry = origin + first + turn * kWarpSize;
        columns[turn] = load_once(static_cast<const uint32_t*>(arrays.indices) + entry);
        if constexpr (kSame<Order, InOrder>) {
          own[turn] = Packet<Value, 1>::from_global(reinterpret_cast<const char*>(values + entry));
        } else {
          own[turn] = values[static_cast<const Order*>(arrays.order)[entry]];
        }
      }
      MONOFOLD_UNROLL
      for (int turn = 0; turn < kTurns; ++turn) {
        if (first + turn * kWarpSize >= count) continue;
        const int place = padded(first) + padded(turn * kWarpSize);
        stage.columns[place] = min(columns[turn], static_cast<uint32_t>(arrays.last_index));
        stage.values[place] = own[turn];
      }
    }
    sync_warp();
  }
};

}  // namespace monofold::detail::cuda
