// The loops that only move and convert elements. As in table.hpp, this is plain data.
#pragma once

#include "simd/table.hpp"

namespace monofold_simd {

// A matrix to copy, between an array and a buffer. Nothing need be aligned, and no byte is touched
// beyond the first element and the last.
struct Plane {
  struct Axis {
    int count;
    std::int64_t from = 0;  // strides, in bytes
    std::int64_t to = 0;
  };

  const char* from;
  char* to;
  Axis inner;
  Axis outer;
  bool writes_array = false;
  std::int64_t ahead = 0;  // unless it is 0, the distance in the array to what is worth prefetching
  // Whether another thread may be writing between the elements, so that no load may span two.
  bool has_written_gaps = false;
  // A transposition, whose `inner.to` and `outer.from` are the elements' size, may have both of
  // these tables of offsets in place of the other two strides.
  const std::int64_t* inner_from = nullptr;
  const std::int64_t* outer_to = nullptr;
};

inline constexpr int kLeastConverted = 16;

struct Moves {
  // By the logarithm of the elements' size.
  void (*copy[5])(const Plane& plane);
  // By DType, from and to, for the common pairs. They take dense lines of kLeastConverted elements
  // or more, and are as convert_result, but that a 16-bit NaN is widened with its own bits.
  void (*convert[kTypes][kTypes])(const Plane& plane);
};

extern const Moves kBaselineMoves;
extern const Moves kAvx2Moves;

}  // namespace monofold_simd
