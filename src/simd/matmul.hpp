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

  // One run of a few rows, for many columns. Memory is quickest a few long lines at a time, so the
  // totals stay in the cache and not in registers.
  [[gnu::flatten]] static void sweep(const ProductTile& given, int columns) {
    const ProductTile tile = given;
    const int64_t bytes = columns * int64_t{sizeof(T)};
    const auto totals = [&](int row) { return tile.totals.first + row * tile.totals.stride; };
    for (int row = 0; row < tile.rows; ++row) __builtin_memset(totals(row), 0, bytes);
    int k = 0;
    for (; k + kSweptSteps <= tile.depth; k += kSweptSteps)
      sweep_steps<kSweptSteps>(tile, k, bytes);
    for (; k < tile.depth; ++k) sweep_steps<1>(tile, k, bytes);
    for (int row = 0; row < tile.rows; ++row) {
      char* own = totals(row);
      const auto waiting = [&](int height) {
        return tile.waiting + (height * tile.rows + row) * bytes;
      };
      const int height = for_each_sibling(tile.first_run, tile.is_last, [&](int closed) {
        const char* earlier = waiting(closed);
        for (int64_t at = 0; at < bytes; at += kBytes)
          store(own + at, load<T>(own + at) + load<T>(earlier + at));
      });
      if (!tile.is_last) __builtin_memcpy(waiting(height), own, bytes);
      for (int64_t at = 0; tile.is_last && at < bytes; at += kBytes)
        store(own + at, as_result(load<T>(own + at) + 0));
    }
  }

 private:
  using V = Vector<T>;
  static constexpr int kMostLocalHeights = 8;

  static constexpr int kSweptSteps = 4;

  // Visits the heights of the subtrees that a run takes in, and returns that at which it then
  // waits.
  template <class Visit>
  static int for_each_sibling(int64_t run, bool is_last, const Visit& visit) {
    int height = 0;
    for (; is_last ? run != 0 : (run & 1) != 0; run >>= 1, ++height) {
      if ((run & 1) != 0) visit(height);
    }
    return height;
  }

  template <int Steps>
  static void sweep_steps(const ProductTile& tile, int first, int64_t bytes) {
    constexpr int kPieceBytes = 1024;
    const char* b = tile.b + first * tile.b_stride;
    for (int64_t piece = 0; piece < bytes; piece += kPieceBytes) {
      for (int row = 0; row < tile.rows; ++row) {
        const auto factors = make_array<Steps>([&]<int I>(Index<I>) {
          return splat(load_element<T>(tile.a + row * tile.a_row_stride +
                                       (first + I) * tile.a_depth_stride));
        });
        char* totals = tile.totals.first + row * tile.totals.stride;
        for (int64_t at = piece; at < min<int64_t>(bytes, piece + kPieceBytes); at += kBytes) {
          V total = load<T>(totals + at);
          for_each_index<Steps>([&]<int I>(Index<I>) {
            total = fused_multiply_add(factors[I], load<T>(b + I * tile.b_stride + at), total);
          });
          store(totals + at, total);
        }
      }
    }
  }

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
          prefetch_line(b + (k / kSteps % 4 * (kLanes<T> / 2) + I) * tile.b_stride, 4 * kCacheLine);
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
      const int height =
          for_each_sibling(tile.first_run + first / kProductRun, is_last, [&](int closed) {
            const char* earlier = waiting(closed);
            each([&](int i) { totals[i] += load<T>(earlier + i * kBytes); });
          });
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
