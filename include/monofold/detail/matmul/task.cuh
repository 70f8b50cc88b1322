// What the two kernels of a matrix product share.
#pragma once

#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/matmul/tiling.hpp>

namespace monofold::detail::cuda {

// A factor's type, and its packets: `Width` neighbouring elements of a line, or else of a step.
template <class Stored, bool AlongLines, int Width>
struct Factor {
  using In = Stored;
  static constexpr bool kAlongLines = AlongLines;
  static constexpr int kWidth = Width;
};

struct ProductTask {
  // Neighbouring tasks lie in a band of rows, and so share both factors in the cache.
  MONOFOLD_DEVICE ProductTask(const MatmulArguments& call, int64_t task, int rows, int columns) {
    constexpr int64_t kBand = 8;
    const int64_t tiles = call.row_tiles * call.column_tiles;
    const int64_t tile = task % tiles;
    const int64_t band = tile / (kBand * call.column_tiles) * kBand;
    const int64_t height = min(kBand, call.row_tiles - band);
    const int64_t in_band = tile - band * call.column_tiles;
    row = (band + in_band % height) * rows;
    column = in_band / height * columns;
    matrix = task / tiles % call.product.batch.count;
    part = task / tiles / call.product.batch.count;
  }

  MONOFOLD_DEVICE char* results(const MatmulArguments& call) const {
    const Matrices& out = call.product.out;
    return out.line(call.product.batch, matrix, row) + column * out.step_stride +
           part * call.part_stride;
  }

  int64_t row;
  int64_t column;
  int64_t matrix;
  int64_t part;
};

// The inner index of element `e` of a grid that is walked to and fro. Each FMA then shares a factor
// with the one before, which spares a read of the registers.
MONOFOLD_DEVICE constexpr int winding(int e, int width) {
  return e / width % 2 == 0 ? e % width : width - 1 - e % width;
}

// N neighbouring elements, or zeros.
template <class In, int N>
MONOFOLD_DEVICE Packet<In, N> load_if(bool is_inside, const char* address) {
  using Raw = typename Packet<In, N>::Raw;
  return {is_inside ? *reinterpret_cast<const Raw*>(address) : Raw{}};
}

template <class T, int N>
struct alignas(min<int>(N * sizeof(T), kVectorBytes)) Aligned : Array<T, N> {};

// A thread's subtrees that wait for a right sibling, each of N elements. The lowest are in shared
// memory, and the rest, which are seldom touched, in scratch.
template <class T, int N, int Threads>
class WaitingTotals {
 public:
  MONOFOLD_DEVICE WaitingTotals(const MatmulArguments& call, void* in_shared)
      : call_(call), in_shared_(in_shared) {}

  // After the last, `totals` has the fold of all.
  MONOFOLD_DEVICE void append(int number, bool is_last, Array<T, N>& totals) const {
    int height = 0;
    MONOFOLD_NO_UNROLL
    for (; is_last ? number != 0 : (number & 1) != 0; number >>= 1, ++height) {
      if ((number & 1) == 0) continue;
      const Unit* units = at(height);
      MONOFOLD_UNROLL
      for (int i = 0; i < N / kWidth; ++i) {
        const Unit earlier = units[i * Threads];
        MONOFOLD_UNROLL
        for (int k = 0; k < kWidth; ++k) totals[i * kWidth + k] += earlier[k];
      }
    }
    if (is_last) return;
    Unit* units = at(height);
    MONOFOLD_UNROLL
    for (int i = 0; i < N / kWidth; ++i) {
      Unit unit;
      MONOFOLD_UNROLL
      for (int k = 0; k < kWidth; ++k) unit[k] = totals[i * kWidth + k];
      units[i * Threads] = unit;
    }
  }

 private:
  static constexpr int kWidth = min<int>(N, kVectorBytes / sizeof(T));
  using Unit = Aligned<T, kWidth>;

  MONOFOLD_DEVICE Unit* at(int height) const {
    const int beyond = height - call_.shared_heights;
    auto* first = static_cast<Unit*>(beyond < 0 ? in_shared_ : call_.scratch.plain);
    const int place =
        beyond < 0 ? height : static_cast<int>(block_index()) * call_.scratch_heights + beyond;
    return first + place * (N / kWidth * Threads) + thread_index();
  }

  const MatmulArguments& call_;
  void* in_shared_;
};

}  // namespace monofold::detail::cuda
