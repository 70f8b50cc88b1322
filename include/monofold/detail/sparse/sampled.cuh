// The dot products of some pairs of rows. A group of lanes takes a pair.
#pragma once

#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/sparse/layout.hpp>
#include <monofold/ops/vecdot.hpp>

namespace monofold::detail::cuda {

// With a `Width` over 1, rows are contiguous and have whole packets.
template <class T, int Width>
struct SampledVecdot {
  using Arguments = SampledArguments;
  static constexpr int kMaxThreads = kStepThreads;
  static constexpr int kMinBlocks = 4;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    constexpr int kRun = sampled_run(sizeof(T));
    const SampledArrays& arrays = call.arrays;
    const int64_t pair = (int64_t{block_index()} * kStepThreads + thread_index()) >> call.lane_bits;
    const int lane = lane_index() & ((1 << call.lane_bits) - 1);
    const char* x = arrays.x.row(min(pair, arrays.pairs - 1));
    const char* y = arrays.y.row(min(pair, arrays.pairs - 1));
    const int64_t span = kRun << call.lane_bits;
    const DotProduct<T> op;

    const auto steps = static_cast<int>(ceil_div(arrays.columns, span));
    const T total = fold_in_turn<31, 2>(op, steps, [&](int step) {
      const int64_t first = step * span + lane * kRun;
      const auto count = static_cast<int>(min(arrays.columns - first, span));
      Array<Tuple<T, T>, kRun> run{};
      MONOFOLD_UNROLL
      for (int i = 0; i < kRun; i += Width) {
        if (i >= count) continue;
        const auto load = [&](const char* row, const SampledRows& rows) {
          return *reinterpret_cast<const Packet<T, Width>*>(
              row + (first + i) * (Width > 1 ? int64_t{sizeof(T)} : rows.array.column_stride));
        };
        const auto of_x = load(x, arrays.x);
        const auto of_y = load(y, arrays.y);
        MONOFOLD_UNROLL
        for (int j = 0; j < Width; ++j) run[i + j] = {of_x[j], {of_y[j]}};
      }
      T sum = fold_run(op, run, count, 0);
      MONOFOLD_NO_UNROLL
      for (int level = 0; level < call.lane_bits; ++level) {
        const T later = shuffle_xor(sum, 1 << level);
        if (kRun << level < count) sum = op.combine(sum, later);
      }
      return sum;
    });
    if (lane != 0 || pair >= arrays.pairs) return;
    *reinterpret_cast<T*>(arrays.out + pair * arrays.out_stride) = convert_result<T>(total);
  }
};

}  // namespace monofold::detail::cuda
