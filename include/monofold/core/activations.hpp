// The functions that are made of one exponential, for floats and doubles. They have the same bits
// on every device, and no branches. docs/formulas.md has their errors.
#pragma once

#include <monofold/core/head_tail.hpp>

namespace monofold::detail {

template <class T>
MONOFOLD_INLINE T unless_nan(T x, T result) {
  return is_nan(x) ? quiet_nan<T>() : result;
}

template <class T>
MONOFOLD_INLINE T exp2(T x) {
  const Exponential<T> e(HeadTail<T>{MathOf<T>::kLn2, MathOf<T>::kLn2Rest} * x);
  return unless_nan(x, e.scaled(e.fraction().rounded()));
}

template <class T>
MONOFOLD_INLINE T expm1(T x) {
  const Exponential<T> e({x});
  const T result = x > 45 ? e.scaled(e.fraction().rounded()) : e.minus_one().rounded();
  return unless_nan(x, with_sign_of(x, result));
}

template <class T>
MONOFOLD_INLINE T tanh(T x) {
  const HeadTail<T> less = Exponential<T>({-2 * absolute(x)}).minus_one();
  return unless_nan(x, with_sign_of(x, (less / less.added_to(2)).rounded()));
}

// factor / (1 + exp(-z)). The factor is no larger than z, or than 1.
template <class T>
MONOFOLD_INLINE T logistic(T factor, HeadTail<T> z) {
  const bool is_negative = z.head < 0;
  const Exponential<T> e({-absolute(z.head), is_negative ? z.tail : -z.tail});
  const HeadTail<T> fraction = e.fraction();
  const HeadTail<T> numerator{is_negative ? fraction.head : 1, is_negative ? fraction.tail : 0};
  const HeadTail<T> share = numerator / fraction.times_exactly(e.power_beside_one()).added_to(1);
  const T size = magnitude_up_to(factor, e.kReach);
  const T product = with_sign_of(factor, monofold::fma(share.head, size, share.tail * size));
  return unless_nan(z.head, is_negative ? e.scaled(product) : z.head > e.kReach ? factor : product);
}

template <class T>
MONOFOLD_INLINE T sigmoid(T x) {
  return logistic<T>(1, {x});
}

template <class T>
MONOFOLD_INLINE T silu(T x) {
  return logistic<T>(x, {x});
}

template <class T>
MONOFOLD_INLINE T softplus(T x) {
  const Exponential<T> e({-absolute(x)});
  const HeadTail<T> fraction = e.fraction().normalized();
  const T small = e.scaled(fraction.head);
  const T lacking = e.scaled(fraction.tail) * monofold::fma(small, T{-0.5}, T{1});
  return unless_nan(x, (x > 0 ? x : 0) + (log1p_in_range(small) + lacking));
}

// Twice the argument of tanh in that form of GELU is x * (kLinear + kCubic * x^2).
template <class T>
struct GeluTanh {
  static constexpr double kLinear = 0x1.9884533d43651p0, kCubic = 0x1.2444f2a4d8b4bp-4;

  MONOFOLD_INLINE static HeadTail<T> logit(T x) {
    const T near = with_sign_of(x, magnitude_up_to<T>(x, 30));
    const HeadTail<T> cubic = constant_in<T>(kCubic, -0x1.6c843a29d1c7p-61) * near * near;
    return (cubic + constant_in<T>(kLinear, -0x1.cbc0d30ebfd15p-54)) * near;
  }
};

template <class T>
MONOFOLD_INLINE T gelu_tanh(T x) {
  return unless_nan(x, logistic(x, GeluTanh<T>::logit(x)));
}

// The normal distribution's share beyond a >= 0, as fraction * 2^density.exponent.
template <class T>
struct NormalTail {
  // A share beyond this is out of range.
  static constexpr T kReach = kSame<T, float> ? 16 : 40;

  MONOFOLD_INLINE NormalTail(T a, HeadTail<T> half_square)
      : density(-half_square), fraction(ratio(a) * density.fraction()) {}
  MONOFOLD_INLINE explicit NormalTail(T a) : NormalTail(a, HeadTail<T>{a / 2} * a) {}

  // 1 - multiple * share
  MONOFOLD_INLINE HeadTail<T> complement(T multiple = 1) const {
    return fraction.times_exactly(-multiple * density.power_beside_one()).added_to(1);
  }

  Exponential<T> density;
  HeadTail<T> fraction;

 private:
  // Of the share to exp(-a^2 / 2). Times a + 13/16 it is nearly 7/16, and the polynomials are
  // Chebyshev fits of the rest.
  MONOFOLD_INLINE static HeadTail<T> ratio(T a) {
    const T t = (a - 4) / (a + 4);
    T rest;
    if constexpr (kSame<T, float>) {
      rest = polynomial(t, 0x1.14171ap-6F, -0x1.093b62p-4F, -0x1.31721p-7F, 0x1.586f08p-5F,
                        -0x1.372cbap-5F, 0x1.400324p-6F, -0x1.4df8b8p-8F, -0x1.b8b054p-12F,
                        0x1.7aeb16p-11F, -0x1.e968ap-15F, -0x1.418dccp-14F);
    } else {
      rest = polynomial(t, 0x1.14171a52319b9p-6, -0x1.093b63e45703ep-4, -0x1.3172348987b18p-7,
                        0x1.586fcf80d1471p-5, -0x1.372c4b419522p-5, 0x1.3ff3e6aa64bf3p-6,
                        -0x1.4e12a36bf58e3p-8, -0x1.a917eb9f07ff3p-12, 0x1.7eba28297f677p-11,
                        -0x1.683e4ddcb23f3p-14, -0x1.87034ee0013a1p-14, 0x1.55f280d81ee7dp-16,
                        0x1.e451302460d4dp-17, -0x1.b7cbb7a029a85p-19, -0x1.6f57c7f555325p-19,
                        0x1.88f5fe0f2a8d9p-22, 0x1.31d2d20f5073p-21, 0x1.80b886523edep-27,
                        -0x1.e45a07ca8d9dfp-24, -0x1.79a0d0f6b1173p-26, 0x1.2f2f76e2c2a91p-26,
                        0x1.c16d91d81d6b6p-28, -0x1.a13442da6f6b1p-30, -0x1.bbb53bd3ab5p-31);
    }
    return HeadTail<T>{0.4375, rest}.normalized() / HeadTail<T>::sum(a, 0.8125);
  }
};

template <class T>
MONOFOLD_INLINE T gelu(T x) {
  const T a = magnitude_up_to(x, NormalTail<T>::kReach);
  const NormalTail<T> beyond(a);
  const T below = beyond.density.scaled((beyond.fraction * a).rounded());
  const T above = x > a ? x : (beyond.complement() * a).rounded();
  return unless_nan(x, with_sign_of(x, x < 0 ? below : above));
}

MONOFOLD_INLINE constexpr double erf_coefficient(int n) {
  constexpr double kFirstLessOne = 0x1.06eba8214db69p-3;  // 2 / sqrt(pi) - 1
  const double size = (1 + kFirstLessOne) * inverse_factorial(n) / (2 * n + 1);
  return n == 0 ? kFirstLessOne : n % 2 == 0 ? size : -size;
}

template <class T>
MONOFOLD_INLINE T erf(T x) {
  constexpr auto kRootOfTwo = static_cast<T>(0x1.6a09e667f3bcdp0);
  const T a = magnitude_up_to<T>(x, 8);
  const T near = monofold::fma(series<erf_coefficient, 0, kSame<T, float> ? 9 : 16>(a * a), a, a);
  const T far = NormalTail<T>(a * kRootOfTwo, HeadTail<T>{a} * a).complement(2).rounded();
  return unless_nan(x, with_sign_of(x, a < T{0.75} ? near : far));
}

// The derivatives. Near their zeros, their errors are small beside 1 and not beside themselves.

// Of x * sigmoid(z), where x * dz/dx is `slope`.
template <class T>
MONOFOLD_INLINE T logistic_derivative(T z, T slope) {
  const T e = monofold::exp(-absolute(z));
  const T larger_share = 1 / (1 + e);
  const T smaller_share = e * larger_share;
  return monofold::fma(e == 0 ? 0 : slope, larger_share * smaller_share,
                       z < 0 ? smaller_share : larger_share);
}

template <class T>
MONOFOLD_INLINE T silu_derivative(T x) {
  return logistic_derivative(x, x);
}

template <class T>
MONOFOLD_INLINE T gelu_tanh_derivative(T x) {
  constexpr auto kLinear = static_cast<T>(GeluTanh<T>::kLinear);
  constexpr auto kCubic = static_cast<T>(GeluTanh<T>::kCubic);
  return logistic_derivative(x * monofold::fma(x * x, kCubic, kLinear),
                             x * monofold::fma(x * x, 3 * kCubic, kLinear));
}

template <class T>
MONOFOLD_INLINE T gelu_derivative(T x) {
  constexpr auto kPeak = static_cast<T>(0x1.9884533d43651p-2);  // 1 / sqrt(2 pi)
  const T a = magnitude_up_to(x, NormalTail<T>::kReach);
  const NormalTail<T> beyond(a);
  const T below = beyond.density.scaled(
      monofold::fma(-a * kPeak, beyond.density.fraction().rounded(), beyond.fraction.rounded()));
  return unless_nan(x, x < 0 ? below : 1 - below);
}

}  // namespace monofold::detail
