// The form in which both back ends see a sparse product.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/detail/plan/index_steps.hpp>
#include <monofold/detail/segments/tilings.hpp>

namespace monofold::detail {

// One or more columns. Strides are in bytes.
struct DenseColumns {
  char* data;
  int64_t row_stride;
  int64_t column_stride;
};

// In place of the type of `order`, if there is none.
struct InOrder {};

// y = alpha * (A x) + beta * y.
struct ProductArrays {
  const void* values;
  const void* order;  // where each entry's value is, for a transpose
  const void* indices;
  int64_t last_index;  // no index is trusted to be lower
  DenseColumns x;
  DenseColumns y;
  int64_t columns;  // of x and y
  Complex<double> alpha;
  Complex<double> beta;
  bool reads_y;

  // old_y() is called only if y is read.
  template <class T, class OldY>
  MONOFOLD_INLINE T scale(T sum, const OldY& old_y) const {
    return reads_y ? times(alpha, sum) + times<T>(beta, old_y()) : times(alpha, sum);
  }

 private:
  // A real factor multiplies each part, so that 1 leaves an infinity alone.
  template <class T>
  MONOFOLD_INLINE static T times(Complex<double> factor, T x) {
    if constexpr (kIsComplex<T>) {
      if (factor.imag != 0) return convert<T>(factor) * x;
    }
    return x * convert<Real<T>>(factor.real);
  }
};

// A tile is narrow if its columns lie within 2^16 of the lowest. Its product then reads
// 16-bit distances from that column in place of the indices.
struct NarrowColumns {
  static constexpr int64_t kWide = -1;

  int64_t* lowest;  // for each tile, or kWide; null if all are
  uint16_t* distances;
};

struct NarrowArguments {
  RaggedTiling tiling;
  const void* indices;
  int64_t columns;
  NarrowColumns narrow;
  Findings* findings;
};

struct SpmvArguments {
  RaggedTiling tiling;
  NarrowColumns narrow;
  ProductArrays arrays;
  Scratch scratch;
};

}  // namespace monofold::detail
