// The form in which kernels see a CSR matrix and its product.
#pragma once

#include <monofold/plan/pieces.hpp>
#include <monofold/plan/tilings.hpp>

namespace monofold::detail {

// A warp folds a grain with this many entries in each lane.
inline constexpr int kGrainRun = 8;
inline constexpr int kGpuGrain = kWarpSize * kGrainRun;
inline constexpr int kPrepareThreads = 256;

struct CsrArrays {
  int64_t rows;
  int64_t columns;
  int64_t entries;
  const void* offsets;
  const void* indices;
  const void* values;
};

// y = alpha * (A x) + beta * y. Strides are in bytes.
struct ProductVectors {
  const char* x;
  int64_t x_stride;
  char* y;
  int64_t y_stride;
  double alpha;
  double beta;

  // With beta = 0, y is not read.
  template <class T>
  MONOFOLD_INLINE T scale(T sum, const T* old_y) const {
    const T scaled = static_cast<T>(alpha) * sum;
    return beta == 0 ? scaled : scaled + static_cast<T>(beta) * *old_y;
  }
};

// What checking a matrix finds. The check starts from zeros and only raises each field, so
// positions are complemented: the largest is the first, and zero is none.
struct CsrFindings {
  uint64_t bad_offset;
  uint64_t bad_index;
  uint64_t longest_row;
  uint64_t narrow_pieces;
};

MONOFOLD_INLINE constexpr bool is_valid_offset(const CsrArrays& matrix, int64_t position,
                                               int64_t previous, int64_t offset) {
  return offset >= previous && offset <= matrix.entries && (position > 0 || offset == 0) &&
         (position < matrix.rows || offset == matrix.entries);
}

MONOFOLD_INLINE constexpr bool is_valid_column(const CsrArrays& matrix, int64_t column) {
  return column >= 0 && column < matrix.columns;
}

// A piece is narrow if its columns lie within 2^16 of the lowest. Its product then reads 16-bit
// distances from that column in place of the indices.
inline constexpr int64_t kWidePiece = -1;

struct GpuPieces {
  Pieces pieces;
  Cut* cuts;
  int64_t* lowest_columns;  // or kWidePiece; null if no piece is narrow
  uint16_t* distances;
};

struct PrepareArguments {
  CsrArrays matrix;
  GpuPieces plan;
  CsrFindings* findings;
};

struct SpmvArguments {
  CsrArrays matrix;
  GpuPieces plan;
  ProductVectors vectors;
  Scratch scratch;
};

}  // namespace monofold::detail
