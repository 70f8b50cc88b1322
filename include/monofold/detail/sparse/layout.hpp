// The form in which both back ends see a sparse product.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/detail/plan/gather_steps.hpp>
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

// Of so many tiles, one is asked whether it is scattered: most entries read a sector of their own.
inline constexpr int kSampledTiles = 8;

struct NarrowArguments {
  RaggedTiling tiling;
  const void* indices;
  int64_t columns;
  int sector_bits;  // 2^sector_bits elements of x share one
  NarrowColumns narrow;
  Findings* findings;
};

inline constexpr int kStagingThreads = 1024;
inline constexpr int kMostPanels = 512;

struct StagingArguments {
  GatherPlan plan;
  const char* x;
  int64_t stride;
  int64_t length;
  void* staged;
};

struct SpmvArguments {
  RaggedTiling tiling;
  NarrowColumns narrow;
  GatherPlan gather;  // if x is staged, in the scratch memory
  ProductArrays arrays;
  Scratch scratch;
};

struct SpmmArguments {
  CutRows rows;
  StripTiling strips;
  ProductArrays arrays;
  Scratch scratch;
};

// The rows of a matrix that some ids name. No id is trusted to be under the count.
struct SampledRows {
  DenseColumns array;
  int64_t count;
  Integers ids;

  MONOFOLD_INLINE const char* row(int64_t i) const {
    return array.data + ids.under(count, i) * array.row_stride;
  }
};

// out[i] = vecdot(x.row(i), y.row(i)).
struct SampledArrays {
  SampledRows x;
  SampledRows y;
  int64_t pairs;
  int64_t columns;
  char* out;
  int64_t out_stride;
};

// How many neighbouring elements of each row a lane takes.
MONOFOLD_INLINE constexpr int sampled_run(int element_bytes) {
  return 2 * kVectorBytes / element_bytes;
}

struct SampledArguments {
  SampledArrays arrays;
  int lane_bits;  // 2^lane_bits lanes take a pair
};

}  // namespace monofold::detail
