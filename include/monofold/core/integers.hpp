// Integer arithmetic for sizes and positions.
#pragma once

#include <monofold/core/config.hpp>

namespace monofold::detail {

template <class T>
MONOFOLD_INLINE constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
MONOFOLD_INLINE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
MONOFOLD_INLINE constexpr T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}

template <class T, class U>
MONOFOLD_INLINE constexpr T ceil_div(T count, U group) {
  return (count + static_cast<T>(group) - 1) / static_cast<T>(group);
}

template <class T, class U>
MONOFOLD_INLINE constexpr T round_up(T count, U multiple) {
  return ceil_div(count, multiple) * static_cast<T>(multiple);
}

// These three treat anything under 1 as 1.
template <class T>
MONOFOLD_INLINE constexpr int floor_log2(T value) {
  int log = 0;
  for (; value > 1; value >>= 1) ++log;
  return log;
}

template <class T>
MONOFOLD_INLINE constexpr T floor_pow2(T value) {
  return T{1} << floor_log2(value);
}

template <class T>
MONOFOLD_INLINE constexpr T ceil_pow2(T value) {
  return value <= 1 ? T{1} : 2 * floor_pow2(value - 1);
}

MONOFOLD_INLINE int count_ones(int64_t bits) {
#ifdef __CUDA_ARCH__
  return __popcll(static_cast<uint64_t>(bits));
#else
  return __builtin_popcountll(static_cast<uint64_t>(bits));
#endif
}

MONOFOLD_INLINE int count_trailing_ones(int64_t bits) { return count_ones(bits & ~(bits + 1)); }

}  // namespace monofold::detail
