// Numbers whose exponent is carried apart, so that their products neither overflow nor underflow.
#pragma once

#include <monofold/core/complex.hpp>
#include <monofold/core/integers.hpp>
#include <monofold/core/math.hpp>

namespace monofold::detail {

// x * 2^exponent, rounded once.
template <class T>
MONOFOLD_INLINE T times_power_of_two(T x, int64_t exponent) {
  if constexpr (kIsComplex<T>) {
    return {times_power_of_two(x.real, exponent), times_power_of_two(x.imag, exponent)};
  } else {
    constexpr int kHighest = MathOf<T>::kBias;
    constexpr int kLowest = 1 - kHighest;
    // A step of this size rounds only what the steps after it turn into zero.
    constexpr int kStepDown = kLowest + MathOf<T>::kFractionBits + 1;
    auto rest = static_cast<int>(clamp<int64_t>(exponent, kLowest + 2 * kStepDown, 3 * kHighest));
    MONOFOLD_NO_UNROLL
    while (rest < kLowest || rest > kHighest) {
      const int step = rest < 0 ? kStepDown : kHighest;
      x *= power_of_two<T>(step);
      rest -= step;
    }
    return x * power_of_two<T>(rest);
  }
}

template <class T>
MONOFOLD_INLINE bool is_normal(T x) {
  return absolute(x) >= power_of_two<T>(1 - MathOf<T>::kBias) && is_finite(x);
}

// A normal x is fraction_of(x) * 2^exponent_of(x), with 1 <= |fraction| < 2.
template <class T>
MONOFOLD_INLINE int exponent_of(T x) {
  constexpr int kMask = 2 * MathOf<T>::kBias + 1;
  const auto field = static_cast<int>(bit_cast<Bits<T>>(x) >> MathOf<T>::kFractionBits) & kMask;
  return field - MathOf<T>::kBias;
}

template <class T>
MONOFOLD_INLINE T fraction_of(T x) {
  constexpr auto kExponentBits = bit_cast<Bits<T>>(highest<T>());
  return bit_cast<T>((bit_cast<Bits<T>>(x) & ~kExponentBits) | bit_cast<Bits<T>>(T{1}));
}

// fraction * 2^exponent.
template <class T>
struct Scaled {
  T fraction;
  int64_t exponent;

  MONOFOLD_INLINE T value() const { return times_power_of_two(fraction, exponent); }
};

// With the fraction, or its larger part, of size 1 to 2. Zero, infinity and NaN stay as they are.
template <class T>
MONOFOLD_INLINE Scaled<T> scaled(T x) {
  if constexpr (kIsComplex<T>) {
    const int64_t exponent = scaled(larger(absolute(x.real), absolute(x.imag))).exponent;
    return {times_power_of_two(x, -exponent), exponent};
  } else {
    const int boost = is_normal(x) ? 0 : MathOf<T>::kFractionBits;
    const T boosted = x * power_of_two<T>(boost);
    if (!is_normal(boosted)) return {x, 0};
    return {fraction_of(boosted), exponent_of(boosted) - boost};
  }
}

}  // namespace monofold::detail
