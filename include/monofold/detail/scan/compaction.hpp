// A call of compress, as both devices take it.
#pragma once

#include <monofold/core/any_type.hpp>
#include <monofold/detail/scan/tilings.hpp>

namespace monofold::detail {

inline constexpr int kCompressWarps = 8;
inline constexpr int kCompressTile = kCompressWarps * kWarpSize * kWarpSize;

// An array in C order.
struct InCOrder {
  const char* data;
  Extents axes;
  int64_t strides[kMaxAxes];

  template <bool IsNested = true>
  MONOFOLD_INLINE const char* at(int64_t i) const {
    return data + (IsNested ? axes.offset(i, strides) : i * strides[0]);
  }
  MONOFOLD_INLINE bool is_dense(int bytes) const { return axes.rank <= 1 && strides[0] == bytes; }
};

struct Compaction {
  InCOrder condition;
  InCOrder x;  // without data, the results are the elements' positions
  int bytes;   // of a result
  char* out;
  int64_t out_stride;
  int64_t room;
  char* count;
};

struct CompressArguments {
  Compaction call;
  Scratch scratch;
};

// Fills the results after the last: with zeros, or with -1 for positions.
struct PadResults {
  static constexpr const char* kName = "PadResults";

  Compaction call;
  int64_t steps;  // few, since there is often nothing to do

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t step, const Raise& /*raise*/) const {
    for (int64_t i = load_element<int64_t>(call.count) + step; i < call.room; i += steps)
      pad(call.out + i * call.out_stride);
  }

  MONOFOLD_INLINE void pad(char* to) const {
    const int64_t fill = call.x.data == nullptr ? -1 : 0;
    for (int at = 0; at + 8 <= call.bytes; at += 8) store_element(to + at, fill);
    if (call.bytes == 4) store_element<int32_t>(to, 0);
    if (call.bytes == 2) store_element<int16_t>(to, 0);
    if (call.bytes == 1) store_element<int8_t>(to, 0);
  }
};

}  // namespace monofold::detail
