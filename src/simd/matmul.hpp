// The inner loops of a matrix product: a few rows by two vectors of columns, in registers.
#pragma once

#include <monofold/detail/matmul/product.hpp>

#include "simd/transpose.hpp"

namespace monofold::detail::cpu::simd {

template <class T>
class ProductTiles {
 public:
  // Transposing takes registers, and pays only where an element of `b` is used once or twice.
  template <bool Transposes>
  static void multiply(const ProductTile& tile) {
    for_each_index<Transposes ? 2 : kMostTileRows>([&]<int I>(Index<I>) {
      if (tile.rows == I + 1) fold_runs<I + 1, Transposes>(tile);
    });
  }

 private:
  using V = Vector<T>;
  static constexpr int kMostLocalHeights = 8;

  template <int Rows>
  using Totals = Array<V, 2 * Rows>;

  template <int Rows>
  static void accumulate(const ProductTile& tile, const char* a, V left, V right,
                         Totals<Rows>& totals) {
    for_each_index<Rows>([&]<int I>(Index<I>) {
      const V factor = splat(load_element<T>(a + I * tile.a_row_stride));
      totals[2 * I] = fused_multiply_add(factor, left, totals[2 * I]);
      totals[2 * I + 1] = fused_multiply_add(factor, right, totals[2 * I + 1]);
    });
  }

  template <int Rows, bool IsTransposed>
  static Totals<Rows> chain(const ProductTile& tile, int first) {
    Totals<Rows> totals{};
    const char* a = tile.a + first * tile.a_depth_stride;
    if constexpr (IsTransposed) {
      constexpr int kSteps = 16 / sizeof(T);
      const char* b = tile.b + first * sizeof(T);
      const char* right_b = b + kLanes<T> * tile.b_stride;
#pragma GCC unroll 1
      for (int k = 0; k < kProductRun; k += kSteps, b += 16, right_b += 16) {
        // Each turn asks for another few of the columns.
        for_each_index<kLanes<T> / 2>([&]<int I>(Index<I>) {
          prefetch_line(b + (k / kSteps % 4 * (kLanes<T> / 2) + I) * tile.b_stride, tile.ahead);
        });
        const auto left = Transposes<sizeof(T)>::template load_columns<T>(b, tile.b_stride);
        const auto right = Transposes<sizeof(T)>::template load_columns<T>(right_b, tile.b_stride);
        for_each_index<kSteps>([&]<int I>(Index<I>) {
          accumulate<Rows>(tile, a, left[I], right[I], totals);
          a += tile.a_depth_stride;
        });
      }
    } else {
      const char* b = tile.b + first * tile.b_stride;
#pragma GCC unroll 2
      for (int k = min(tile.depth - first, kProductRun); k > 0; --k) {
        if constexpr (Rows <= 2) prefetch_line(b, tile.ahead);
        accumulate<Rows>(tile, a, load<T>(b), load<T>(b + kBytes), totals);
        a += tile.a_depth_stride, b += tile.b_stride;
      }
    }
    return totals;
  }

  template <int Rows, bool IsTransposed>
  [[gnu::noinline, gnu::flatten]] static void fold_runs(const ProductTile& given) {
    const ProductTile tile = given;  // which no store can alias
    Totals<Rows> local[kMostLocalHeights];
    const auto waiting = [&](int height) {
      const int outer = height - tile.least_height;
      return outer < 0 ? reinterpret_cast<char*>(local + height)
                       : tile.waiting + outer * sizeof(Totals<Rows>);
    };
    const auto each = [](const auto& visit) {
      for_each_index<2 * Rows>([&]<int I>(Index<I>) { visit(I); });
    };
    for (int first = 0; first < tile.depth; first += kProductRun) {
      Totals<Rows> totals = chain<Rows, IsTransposed>(tile, first);
      const bool is_last = tile.is_last && first + kProductRun >= tile.depth;
      int height = 0;
      for (int64_t run = tile.first_run + first / kProductRun; is_last ? run != 0 : (run & 1) != 0;
           run >>= 1, ++height) {
        if ((run & 1) == 0) continue;
        const char* earlier = waiting(height);
        each([&](int i) { totals[i] += load<T>(earlier + i * kBytes); });
      }
      if (is_last) {
        return each([&](int i) {
          store(tile.totals.first + i / 2 * tile.totals.stride + i % 2 * kBytes,
                as_result(totals[i] + 0));
        });
      }
      char* later = waiting(height);
      each([&](int i) { store(later + i * kBytes, totals[i]); });
    }
  }
};

}  // namespace monofold::detail::cpu::simd
