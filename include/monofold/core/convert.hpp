// Conversions between element types, defined for every value and alike on both devices.
#pragma once

#include <monofold/core/complex.hpp>

namespace monofold::detail {

MONOFOLD_INLINE float widen(bfloat16 x) { return bit_cast<float>(uint32_t{x.bits} << 16); }

MONOFOLD_INLINE float widen(float16 x) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#else
  const uint32_t sign = (x.bits & 0x8000U) << 16;
  const uint32_t magnitude = x.bits & 0x7fffU;
  const uint32_t rebias = magnitude >= 0x7c00 ? 0x70000000 : 0x38000000;
  const uint32_t normal = (magnitude << 13) + rebias;
  const float subnormal = static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
  return bit_cast<float>(sign | (magnitude < 0x400 ? bit_cast<uint32_t>(subnormal) : normal));
#endif
}

// Shifts right, rounding to nearest with ties to even.
MONOFOLD_INLINE uint16_t round_off(uint32_t bits, int dropped) {
  const uint32_t under_half = (1U << (dropped - 1)) - 1;
  return static_cast<uint16_t>((bits + under_half + (bits >> dropped & 1)) >> dropped);
}

template <class Half>
MONOFOLD_INLINE Half narrow_in_steps(float x) {
  if (is_nan(x)) return quiet_nan<Half>();
  const auto bits = bit_cast<uint32_t>(x);
  if constexpr (kSame<Half, bfloat16>) {
    return {round_off(bits, 16)};
  } else {
#ifdef __CUDA_ARCH__
    Half half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
    return half;
#else
    const uint32_t magnitude = bits & 0x7fffffffU;
    uint32_t rounded = 0x7c00;
    if (magnitude < 0x38800000) {
      // At 0.5 a float's last place is float16's smallest subnormal, so the addition rounds.
      rounded = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
    } else if (magnitude < 0x47800000) {
      rounded = round_off(magnitude - 0x38000000, 13);
    }
    return {static_cast<uint16_t>((bits >> 16 & 0x8000) | rounded)};
#endif
  }
}

// Two values in one word, `low` in its lower half. Which NaN comes out is left open.
template <class Half>
MONOFOLD_INLINE uint32_t narrow_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  uint32_t pair;
  if constexpr (kSame<Half, bfloat16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
#else
  return uint32_t{narrow_in_steps<Half>(high).bits} << 16 | narrow_in_steps<Half>(low).bits;
#endif
}

// The same with the quiet NaN. The instruction's is 0x7fff: as a signed integer, the only result
// above that.
template <class Half>
MONOFOLD_INLINE uint32_t narrow_results(float low, float high) {
  uint32_t pair = narrow_pair<Half>(low, high);
#if __CUDA_ARCH__ >= 900
  asm("min.s16x2 %0, %0, %1;" : "+r"(pair) : "r"(quiet_nan<Half>().bits * 0x10001U));
#elif __CUDA_ARCH__ >= 800
  pair = __vmins2(pair, quiet_nan<Half>().bits * 0x10001U);
#endif
  return pair;
}

template <class Half>
MONOFOLD_INLINE Half narrow(float x) {
#if __CUDA_ARCH__ >= 900
  return {static_cast<uint16_t>(narrow_results<Half>(x, 0))};
#elif __CUDA_ARCH__ >= 800
  const auto bits = static_cast<int16_t>(narrow_pair<Half>(x, 0));
  const auto nan = static_cast<int16_t>(quiet_nan<Half>().bits);
  return {static_cast<uint16_t>(bits < nan ? bits : nan)};
#else
  return narrow_in_steps<Half>(x);
#endif
}

// An inexact result gets an odd last bit, so that rounding it again is as good as rounding once.
MONOFOLD_INLINE float round_to_odd(double x) {
  const auto nearest = static_cast<float>(x);
  if (nearest == x || is_nan(x)) return nearest;
  const bool rounded_outward = x > 0 ? nearest > x : nearest < x;
  return bit_cast<float>((bit_cast<uint32_t>(nearest) - (rounded_outward ? 1 : 0)) | 1);
}

// As static_cast, but a float saturates at an integer type's limits, and its NaN gives 0. A complex
// number loses its imaginary part, unless it becomes a bool.
template <class To, class From>
MONOFOLD_INLINE To convert(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kIsComplex<From> && kIsComplex<To>) {
    return {convert<Real<To>>(x.real), convert<Real<To>>(x.imag)};
  } else if constexpr (kIsComplex<From> && kSame<To, bool>) {
    return x.real != 0 || x.imag != 0;
  } else if constexpr (kIsComplex<From>) {
    return convert<To>(x.real);
  } else if constexpr (kIsComplex<To>) {
    return {convert<Real<To>>(x), 0};
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(widen(x));
  } else if constexpr (kIsHalf<To> && kSame<From, float>) {
    return narrow<To>(x);
  } else if constexpr (kIsHalf<To>) {
    return narrow<To>(round_to_odd(static_cast<double>(x)));
  } else if constexpr (kSame<To, bool>) {
    return x != 0;
  } else if constexpr (kIsFloat<From> && !kIsFloat<To>) {
    if (x <= static_cast<From>(lowest<To>())) return lowest<To>();
    if (x >= static_cast<From>(highest<To>())) return highest<To>();
    return is_nan(x) ? To{0} : static_cast<To>(x);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8_t is a number
  }
}

// Processors differ in the NaN that an operation gives, so every result gets the same one.
template <class To, class From>
MONOFOLD_INLINE To convert_result(From x) {
  if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {convert_result<Real<To>>(x.real), convert_result<Real<To>>(x.imag)};
  } else if constexpr (kIsFloat<To> && !kIsHalf<To> && !kIsHalf<From>) {
    return is_nan(x) ? quiet_nan<To>() : convert<To>(x);
  } else {
    return convert<To>(x);
  }
}

}  // namespace monofold::detail
