// The one form in which kernels see arrays: a batch of sequences, each of which is folded.
#pragma once

#include <monofold/core/parameters.hpp>

namespace monofold::detail {

inline constexpr int kMaxAxes = 8;

// One or more axes that are walked as one, the fastest first.
struct Extents {
  int64_t count;
  int rank;
  int64_t extents[kMaxAxes];

  // In bytes, for an array with these strides.
  MONOFOLD_INLINE int64_t offset(int64_t index, const int64_t (&strides)[kMaxAxes]) const {
    if (rank == 1) return index * strides[0];
    int64_t bytes = 0;
    MONOFOLD_NO_UNROLL
    for (int axis = 0; axis + 1 < rank; ++axis) {
      const int64_t outer = index / extents[axis];
      bytes += (index - outer * extents[axis]) * strides[axis];
      index = outer;
    }
    return bytes + index * strides[rank - 1];
  }
};

struct Layout {
  Extents kept;    // which sequence
  Extents folded;  // which element of it, in C order of the caller's array
  // The index of each sequence's first element, when it continues a longer one.
  int64_t first_index;
};

// An input or output array. Strides are in bytes.
struct Operand {
  char* data;
  // Every byte between these may be read, and no other.
  const char* lowest;
  const char* end;
  int64_t kept_strides[kMaxAxes];
  int64_t folded_strides[kMaxAxes];

  MONOFOLD_INLINE char* sequence(const Layout& layout, int64_t index) const {
    return data + layout.kept.offset(index, kept_strides);
  }
};

// The inputs, then the outputs. A kernel declares only the operands that it has: the rest, at the
// end, are then not copied at launch.
template <int Operands = kMaxOperands>
struct Arrays {
  Parameters parameters;
  Layout layout;
  Operand operands[Operands];
};

}  // namespace monofold::detail
