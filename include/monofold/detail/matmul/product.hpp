// A stack of matrix products, as both devices take it.
//
// An element chains each aligned run of kProductRun products by FMA, tree-folds the runs' totals,
// and adds +0. So products of zero may be added at the end, and no bit changes.
#pragma once

#include <monofold/core/any_type.hpp>
#include <monofold/core/math.hpp>
#include <monofold/core/tree.hpp>
#include <monofold/detail/plan/layout.hpp>
#include <monofold/ops/sum.hpp>

namespace monofold {
// NVRTC cannot compile its header. A value is a place among the ElementTypes.
enum class DType : uint8_t;
}  // namespace monofold

namespace monofold::detail {

inline constexpr int kProductRun = 32;

// A line is a row of `a` or of the result, or a column of `b`. Strides are in bytes.
struct Matrices {
  char* data;
  int64_t line_stride;
  int64_t step_stride;  // within a line
  int64_t batch_strides[kMaxAxes];
  DType type;

  MONOFOLD_INLINE char* line(const Extents& batch, int64_t matrix, int64_t index) const {
    return data + batch.offset(matrix, batch_strides) + index * line_stride;
  }
};

// The rows of `b` that the first elements of a row of `a` meet. The rest of that row is zeros.
struct Window {
  int32_t first;
  int32_t length;
};

struct Product {
  Extents batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrices a;
  Matrices b;
  Matrices out;
  // For attention's weights, one for each row of each matrix. An element of `b` that meets a weight
  // of zero is then not used, even if it is NaN.
  const Window* windows;

  MONOFOLD_INLINE Window window(int64_t matrix, int64_t row) const {
    return windows[matrix * rows + row];
  }
};

// Rows that have windows can go together for as long as those start together.
struct WindowGroup {
  MONOFOLD_INLINE WindowGroup(const Product& product, int64_t matrix, int64_t row, int most)
      : window(product.window(matrix, row)) {
    for (; rows < most; ++rows) {
      const Window next = product.window(matrix, row + rows);
      if (next.first != window.first) break;
      window.length = max(window.length, next.length);
    }
  }

  Window window;
  int rows = 1;
};

// One element of a product with windows, from steps [first, first + most) of its window. Kernels
// multiply by the zeros too, and ask for this only where that gave NaN.
template <class T>
MONOFOLD_NO_INLINE T without_zero_weights(const Product& product, int64_t matrix, int64_t row,
                                          int64_t column, int64_t first, int64_t most) {
  const Window window = product.window(matrix, row);
  const int64_t end = min<int64_t>(window.length, first + most);
  if (end <= first) return 0;
  const char* a = product.a.line(product.batch, matrix, row);
  const char* b = product.b.line(product.batch, matrix, column);
  return fold_in_turn<26, 1>(Sum<T>{}, ceil_div(end - first, kProductRun), [&](int64_t run) {
    const int64_t start = first + run * kProductRun;
    T total = 0;
    MONOFOLD_NO_UNROLL
    for (int64_t k = start; k < min(end, start + kProductRun) && !is_nan(total); ++k) {
      const T weight = load_element<T>(a + k * product.a.step_stride);
      const T value = read_as<T>(static_cast<int>(product.b.type),
                                 b + (window.first + k) * product.b.step_stride);
      if (weight != 0) total = monofold::fma(weight, value, total);
    }
    return total;
  });
}

}  // namespace monofold::detail
