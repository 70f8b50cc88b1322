// Numbers whose exponent is carried apart, so that nothing overflows or underflows. A sum or a
// product is rounded as that of the fractions' type would be if its exponent had no limit.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/ops/parts/double_double.hpp>

namespace monofold::detail {

// fraction * 2^exponent. The fraction is of size 1 to 2; or it is zero, infinite or NaN, and the
// exponent then means nothing.
template <class F>
struct Scaled {
  F fraction;
  IntegerOf<F> exponent;
};

template <class F>
struct LanesOf<Scaled<F>> : LanesOf<F> {};

// Whether a size is 0, or from 2^-Bits to 2^Bits.
template <int Bits, class V>
MONOFOLD_INLINE auto is_moderate(V size) {
  using T = If<kSame<V, float>, float, double>;
  return size <= power_of_two<T>(Bits) && (size >= power_of_two<T>(-Bits) || size == 0);
}

// For the exponents of normal numbers.
template <class F, class Exponent>
MONOFOLD_INLINE LaneOf<F> two_to_the(Exponent exponent) {
  const IntegerOf<F> field = exponent + MathOf<double>::kBias;
  return bit_cast<LaneOf<F>>(field << MathOf<double>::kFractionBits);
}

// Of a double, this bit is set from 2 on: in a Scaled's fraction, just if that is not finite.
inline constexpr int kTopExponentBit = 62;

// x * 2^exponent, for an x that is neither subnormal nor near overflow.
template <class F>
MONOFOLD_INLINE Scaled<F> normalized(F x, IntegerOf<F> exponent = IntegerOf<F>{}) {
  using Small = typename LanesOf<F>::SmallInteger;
  const auto bits = bit_cast<IntegerOf<F>>(head_of(x));
  const Small field = static_cast<Small>(bits >> MathOf<double>::kFractionBits) & 0x7ff;
  const Small own = (field == 0x7ff ? Small{} : field) - MathOf<double>::kBias;
  return {x * two_to_the<F>(-own), exponent + own};
}

// Any float or double, exactly.
template <class F, class T>
MONOFOLD_INLINE Scaled<F> scaled(T x) {
  if constexpr (kSame<T, float>) {
    return normalized(exactly<F>(x));
  } else {
    const bool is_small = absolute(x) < 1;
    return normalized(exactly<F>(x * (is_small ? 0x1p64 : 0x1p-64)), is_small ? -64 : 64);
  }
}

template <class F>
MONOFOLD_INLINE Scaled<LaneOf<F>> rounded(Scaled<F> x) {
  return {rounded(x.fraction), x.exponent};
}

// The nearest float or double.
template <class T, class F>
MONOFOLD_INLINE T value_of(Scaled<F> x) {
  if constexpr (kSame<T, float>) {
    return static_cast<float>(x.fraction * two_to_the<F>(clamp<int64_t>(x.exponent, -200, 200)));
  } else {
    // The first step is exact.
    const auto exponent = static_cast<int>(clamp<int64_t>(x.exponent, -1200, 1200));
    return rounded(x.fraction) * power_of_two<T>(exponent / 2) *
           power_of_two<T>(exponent - exponent / 2);
  }
}

template <class F>
MONOFOLD_INLINE Scaled<F> operator*(Scaled<F> a, Scaled<F> b) {
  const F product = a.fraction * b.fraction;
  const IntegerOf<F> carry = bit_cast<IntegerOf<F>>(head_of(product)) >> kTopExponentBit & 1;
  return {product * two_to_the<F>(-carry), a.exponent + b.exponent + carry};
}

// add(a_scale, b_scale) is the sum of two fractions, each times its scale. Of two numbers, one that
// is further below the other than kWidestGap counts as if it were that far.
MONOFOLD_EITHER_SIDE
template <class F, class Add>
MONOFOLD_INLINE Scaled<F> aligned_sum(Scaled<F> a, Scaled<F> b, const Add& add) {
  using Integer = IntegerOf<F>;
  using Small = typename LanesOf<F>::SmallInteger;
  constexpr int kWidestGap = 900;
  const Integer gap = a.exponent - b.exponent;
  const auto a_leads = head_of(b.fraction) == 0 || (gap > 0 && head_of(a.fraction) != 0);
  const Integer below = a_leads ? gap : -gap;
  // It is negative only for a zero.
  const Small steps = (below & ~1023) == 0 ? static_cast<Small>(below) : Small{} + kWidestGap;
  const LaneOf<F> scale = two_to_the<F>(steps < kWidestGap ? -steps : Small{} - kWidestGap);
  const LaneOf<F> one = LaneOf<F>{} + 1;
  return normalized(add(a_leads ? one : scale, a_leads ? scale : one),
                    a_leads ? a.exponent : b.exponent);
}

template <class F>
MONOFOLD_INLINE Scaled<F> operator+(Scaled<F> a, Scaled<F> b) {
  return aligned_sum(a, b, [&](LaneOf<F> a_scale, LaneOf<F> b_scale) {
    return a.fraction * a_scale + b.fraction * b_scale;
  });
}

// x * y + z, which is rounded once if they are real.
template <class T>
MONOFOLD_INLINE T multiply_add(T x, T y, T z) {
  if constexpr (requires { LanesOf<T>::fma(x, y, z); }) {
    return LanesOf<T>::fma(x, y, z);
  } else {
    return x * y + z;
  }
}

template <class V>
MONOFOLD_INLINE Scaled<V> multiply_add(Scaled<V> x, Scaled<V> y, Scaled<V> z) {
  const Scaled<V> product = {x.fraction * y.fraction, x.exponent + y.exponent};
  return aligned_sum(product, z, [&](V product_scale, V z_scale) {
    return LanesOf<V>::fma(x.fraction * product_scale, y.fraction, z.fraction * z_scale);
  });
}

template <class F>
MONOFOLD_INLINE Scaled<F> operator-(Scaled<F> a, Scaled<F> b) {
  return a + Scaled<F>{-b.fraction, b.exponent};
}

// A number whose parts share their exponent.
template <class Number>
struct OneExponent {
  Number fraction;
  IntegerOf<Number> exponent;
  IntegerOf<Number> flaws;  // kTopExponentBit is set if no run can take it
};

template <class F>
MONOFOLD_INLINE OneExponent<F> with_one_exponent(Scaled<F> x) {
  return {x.fraction, x.exponent, bit_cast<IntegerOf<F>>(head_of(x.fraction))};
}

template <class F>
MONOFOLD_INLINE OneExponent<Complex<F>> with_one_exponent(Complex<Scaled<F>> x) {
  constexpr int64_t kWidestGap = 100;
  const int64_t of_real = head_of(x.real.fraction) == 0 ? x.imag.exponent : x.real.exponent;
  const int64_t of_imag = head_of(x.imag.fraction) == 0 ? of_real : x.imag.exponent;
  const int64_t exponent = max(of_real, of_imag);
  const int64_t is_uneven = exponent - min(of_real, of_imag) > kWidestGap ? 1 : 0;
  return {{x.real.fraction * two_to_the<F>(of_real - exponent),
           x.imag.fraction * two_to_the<F>(of_imag - exponent)},
          exponent,
          with_one_exponent(x.real).flaws | with_one_exponent(x.imag).flaws |
              is_uneven << kTopExponentBit};
}

}  // namespace monofold::detail
