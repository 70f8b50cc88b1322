// A sparse product with many columns. A warp stages its entries, and a lane then gathers `Width`
// neighbouring columns of x for each.
#pragma once

#include <monofold/detail/device/side_by_side.cuh>
#include <monofold/detail/segments/strips.cuh>
#include <monofold/detail/sparse/layout.hpp>
#include <monofold/ops/parts/semiring.hpp>

namespace monofold::detail::cuda {

// Indices, and the stride between the rows of x, fit a uint32_t. `Order` is the type of the
// positions of the values, or InOrder.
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
    const int64_t column = strip.packet() * Width;
    const char* x = advanced(arrays.x.data, column * arrays.x.column_stride);
    char* first_y = advanced(arrays.y.data, column * arrays.y.column_stride);
    const auto stride = static_cast<uint32_t>(in_register(static_cast<int>(arrays.x.row_stride)));
    const auto fold_run = [&](int64_t first, int count) {
      const int place = padded(static_cast<int>(first - origin));
      Array<Packet<X, Width>, Run> factors{};
      MONOFOLD_UNROLL
      for (int i = 0; i < Run; ++i) {
        if (i > 0 && i >= count) continue;
        factors[i] = *reinterpret_cast<const Packet<X, Width>*>(
            x + uint64_t{stage.columns[place + i]} * stride);
      }
      return fold_unrolled<Run>(op, count, [&](int i) {
        const T value = convert<T>(stage.values[place + i][0]);
        typename Op::State products;
        MONOFOLD_UNROLL
        for (int j = 0; j < Width; ++j)
          products[j] = Semiring<T>::times(value, convert<T>(factors[i][j]));
        return products;
      });
    };
    strip.for_each_subrow([&](const SubrowOf<Run>& subrow) {
      strip.reduce(op, subrow, fold_run, [&](const typename Op::State& sums) {
        char* y = first_y + subrow.row * arrays.y.row_stride;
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

  // As in a RaggedTile, each line ends with the first few of the next, so any run is contiguous.
  static constexpr int kLine = 64;
  static constexpr int kRepeated = kRaggedRun - 1;

  MONOFOLD_DEVICE static constexpr int padded(int place) {
    return place + (place >> floor_log2(kLine)) * kRepeated;
  }

  struct Stage {
    static constexpr int kPlaces = 2 * kSubrowLength / kLine * (kLine + kRepeated);

    Packet<Value, 1> values[kPlaces];
    uint32_t columns[kPlaces];
  };

  MONOFOLD_DEVICE static void stage_entries(const ProductArrays& arrays, int64_t origin, int count,
                                            Stage& stage) {
    // Most partitions have little over a subrow.
    constexpr int kTurns = kSubrowLength / kWarpSize + 2;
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
        const auto column = min(columns[turn], static_cast<uint32_t>(arrays.last_index));
        const auto put = [&](int place) {
          stage.columns[place] = column;
          stage.values[place] = own[turn];
        };
        const int number = first + turn * kWarpSize;
        put(padded(number));
        if (number % kLine < kRepeated && number >= kLine) put(padded(number) - kRepeated);
      }
    }
    sync_warp();
  }
};

}  // namespace monofold::detail::cuda
