// exp and log for float and double, with the same bits on every device. They use only integer
// operations and the arithmetic that IEEE 754 defines exactly, and no product feeds a sum but
// through fma(), so a compiler has nothing to contract. docs/formulas.md has the formulas.
#pragma once

#include <monofold/core/numbers.hpp>

namespace monofold {
namespace detail {

template <class T>
concept WideFloat = kSame<T, float> || kSame<T, double>;

}  // namespace detail

// a * b + c, rounded once.
template <detail::WideFloat T>
MONOFOLD_INLINE T fma(T a, T b, T c) {
#ifdef __CUDA_ARCH__
  if constexpr (detail::kSame<T, float>) {
    return __fmaf_rn(a, b, c);
  } else {
    return __fma_rn(a, b, c);
  }
#else
  if constexpr (detail::kSame<T, float>) {
    return __builtin_fmaf(a, b, c);
  } else {
    return __builtin_fma(a, b, c);
  }
#endif
}

namespace detail {

// The lowest power comes first. X is T, or a CPU's vector of them with an fma of its own.
template <class X, class T, class... Higher>
MONOFOLD_INLINE X polynomial([[maybe_unused]] X x, T lowest, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return lowest;
  } else {
    using monofold::fma;
    return fma(polynomial(x, higher...), x, lowest);
  }
}

// The polynomials are minimax fits of the relative error: of exp(r) for |r| <= ln(2) / 2, and of
// log(1 + f) = f + f^2 * log_tail(f) for |f| <= 1/3.
template <class T>
struct MathOf;

template <>
struct MathOf<float> {
  static constexpr int kFractionBits = 23;
  static constexpr int kBias = 127;
  static constexpr float kLog2E = 0x1.715476p0F;
  static constexpr float kLn2 = 0x1.62e43p-1F;
  static constexpr float kLn2Rest = -0x1.05c61p-29F;
  // exp is 0 below minus this, and infinite above it.
  static constexpr float kExpReach = 128;

  template <class X>
  MONOFOLD_INLINE static X exp_near_zero(X r) {
    return polynomial(r, 1.0F, 1.0F, 0x1.fffffcp-2F, 0x1.555492p-3F, 0x1.5558f2p-5F, 0x1.1239f4p-7F,
                      0x1.6a2448p-10F);
  }
  template <class X>
  MONOFOLD_INLINE static X quick_exp_near_zero(X r) {
    return polynomial(r, 1.0F, 0x1.fffff6p-1F, 0x1.fffdc4p-2F, 0x1.555a6cp-3F, 0x1.573a88p-5F,
                      0x1.0fa82cp-7F);
  }
  template <class X>
  MONOFOLD_INLINE static X log_tail(X f) {
    return polynomial(f, -0.5F, 0x1.555502p-2F, -0x1.fffe84p-3F, 0x1.99d1f4p-3F, -0x1.55a75p-3F,
                      0x1.1ebe5ep-3F, -0x1.f25e56p-4F, 0x1.1ed17ep-3F, -0x1.0930aep-3F);
  }
};

template <>
struct MathOf<double> {
  static constexpr int kFractionBits = 52;
  static constexpr int kBias = 1023;
  static constexpr double kLog2E = 0x1.71547652b82fep0;
  static constexpr double kLn2 = 0x1.62e42fefa39efp-1;
  static constexpr double kLn2Rest = 0x1.abc9e3b39803fp-56;
  static constexpr double kExpReach = 750;

  template <class X>
  MONOFOLD_INLINE static X exp_near_zero(X r) {
    return polynomial(r, 1.0, 1.0, 0x1.000000000000ap-1, 0x1.55555555554fap-3, 0x1.555555555086cp-5,
                      0x1.1111111127c19p-7, 0x1.6c16c1842de1p-10, 0x1.a01a012a4e33ep-13,
                      0x1.a0199a016e53ep-16, 0x1.71df2554115d9p-19, 0x1.28ad7d7640b9p-22,
                      0x1.ad7f8c070bf79p-26);
  }
  template <class X>
  MONOFOLD_INLINE static X log_tail(X f) {
    return polynomial(f, -0.5, 0x1.5555555555535p-2, -0x1.ffffffffffedp-3, 0x1.99999999a066bp-3,
                      -0x1.55555555682a5p-3, 0x1.2492492093cddp-3, -0x1.ffffffef7252ap-4,
                      0x1.c71c7418aff49p-4, -0x1.99999d90ccd4fp-4, 0x1.745cb488afa64p-4,
                      -0x1.5554c27f3fc06p-4, 0x1.3b1dcfce4403ep-4, -0x1.249fcbe3bda9ap-4,
                      0x1.106860e26a734p-4, -0x1.fe62dca190d46p-5, 0x1.efce83ae0a19ep-5,
                      -0x1.d6fc76af4bbabp-5, 0x1.55dc5b9ba58c7p-5, -0x1.39cde2c60fd6dp-5,
                      0x1.5c50534e2b8b7p-4, -0x1.55ece9bdb695dp-4);
  }
};

// The smaller of |x| and the limit, which a NaN gives too.
template <class T>
MONOFOLD_INLINE T magnitude_up_to(T x, T limit) {
#ifdef __CUDA_ARCH__
  if constexpr (kSame<T, float>) return fminf(fabsf(x), limit);
#endif
  const auto magnitude = bit_cast<T>(bit_cast<Bits<T>>(x) & ~Bits<T>{0} >> 1);
  return magnitude < limit ? magnitude : limit;
}

// For the exponents of normal numbers.
template <class T>
MONOFOLD_INLINE constexpr T power_of_two(int exponent) {
  return bit_cast<T>(static_cast<Bits<T>>(exponent + MathOf<T>::kBias) << MathOf<T>::kFractionBits);
}

// exp(x) as fraction * 2^k, for |x| <= kExpReach.
template <class T>
struct ExpParts {
  T fraction;
  // k + Offset, shifted into the place of a T's exponent.
  Bits<T> exponent_bits;
};

// `Quick` saves a float two operations. It then errs by 2.2 ulps near 0, and by 4.8 at -87.
template <int Offset, bool Quick, class T>
MONOFOLD_INLINE ExpParts<T> exp_parts(T x) {
  using Math = MathOf<T>;
  // Adding this rounds to an integer, which is left in the lowest bits.
  constexpr T kRounder = static_cast<T>(uint64_t{3} << (Math::kFractionBits - 1)) + Offset;
  const T rounded = monofold::fma(x, Math::kLog2E, kRounder);
  const T k = rounded - kRounder;
  const T r = monofold::fma(k, -Math::kLn2, x);  // exact
  const Bits<T> exponent_bits = bit_cast<Bits<T>>(rounded) << Math::kFractionBits;
  if constexpr (Quick && kSame<T, float>) {
    return {Math::quick_exp_near_zero(r), exponent_bits};
  } else {
    return {Math::exp_near_zero(monofold::fma(k, -Math::kLn2Rest, r)), exponent_bits};
  }
}

// The k whose bits these are, in the place of a T's exponent.
template <class T>
MONOFOLD_INLINE int signed_exponent(Bits<T> bits) {
  using Signed = If<kSame<T, float>, int32_t, int64_t>;
  return static_cast<int>(static_cast<Signed>(bits) >> MathOf<T>::kFractionBits);
}

// The k for which x / 2^k is in [2/3, 4/3). x is positive and normal.
template <class T>
MONOFOLD_INLINE int nearest_exponent(T x) {
  constexpr T kLow = T{2} / 3;
  return signed_exponent<T>(bit_cast<Bits<T>>(x) - bit_cast<Bits<T>>(kLow));
}

// log(2^k * (1 + f)), for |f| <= 1/3.
template <class T>
MONOFOLD_INLINE T log_of_parts(int k, T f) {
  const T of_fraction = monofold::fma(f * f, MathOf<T>::log_tail(f), f);
  return monofold::fma(static_cast<T>(k), MathOf<T>::kLn2, of_fraction);
}

// log(1 + x), for -1 < x <= 2^100.
template <class T>
MONOFOLD_INLINE T log1p_in_range(T x) {
  const int k = nearest_exponent(1 + x);
  const T scale = power_of_two<T>(-k);
  return log_of_parts(k, monofold::fma(x, scale, scale - 1));
}

}  // namespace detail

// These three give what <cmath> gives for zeros, infinities and arguments out of range.

template <detail::WideFloat T>
MONOFOLD_INLINE T exp(T x) {
  using namespace detail;
  constexpr T kReach = MathOf<T>::kExpReach;
  if (is_nan(x)) return quiet_nan<T>();
  const auto parts = exp_parts<0, false>(smaller(larger(x, -kReach), kReach));
  // In two steps, of which the first is exact, since 2^k itself may be out of range.
  const int k = signed_exponent<T>(parts.exponent_bits);
  return parts.fraction * power_of_two<T>(k / 2) * power_of_two<T>(k - k / 2);
}

template <detail::WideFloat T>
MONOFOLD_INLINE T log(T x) {
  using namespace detail;
  constexpr int kFractionBits = MathOf<T>::kFractionBits;
  if (x == 0) return lowest<T>();
  if (x == highest<T>()) return x;
  if (x < 0 || is_nan(x)) return quiet_nan<T>();
  const int boost = x < power_of_two<T>(1 - MathOf<T>::kBias) ? kFractionBits : 0;
  const T normal = x * power_of_two<T>(boost);
  const int k = nearest_exponent(normal);
  const Bits<T> fraction = bit_cast<Bits<T>>(normal) - (static_cast<Bits<T>>(k) << kFractionBits);
  return log_of_parts(k - boost, bit_cast<T>(fraction) - 1);
}

// log(1 + x), also where 1 + x would lose x.
template <detail::WideFloat T>
MONOFOLD_INLINE T log1p(T x) {
  if (x == 0) return x;
  if (x > -1 && x <= detail::power_of_two<T>(100)) return detail::log1p_in_range(x);
  return monofold::log(1 + x);
}

}  // namespace monofold
