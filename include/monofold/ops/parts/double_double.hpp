// Numbers with twice a double's precision, for long products, whose rounding errors do not cancel.
//
// Here and in scaled.hpp, V is a double, or a CPU's vector of them.
#pragma once

#include <monofold/core/complex.hpp>
#include <monofold/core/math.hpp>

namespace monofold::detail {

// a * b - product, exactly, for factors far from the ends of the range (Dekker, 1971).
template <class V>
MONOFOLD_INLINE V product_error_without_fma(V a, V b, V product) {
  const auto upper_half = [](V x) {
    const V spread = x * (0x1p27 + 1);
    return spread - (spread - x);
  };
  const V a1 = upper_half(a);
  const V b1 = upper_half(b);
  return ((a1 * b1 - product) + a1 * (b - b1) + (a - a1) * b1) + (a - a1) * (b - b1);
}

// What a vector spells in another way than a double.
template <class V>
struct LanesOf {};

template <>
struct LanesOf<double> {
  using Lane = double;
  using Integer = int64_t;
  using SmallInteger = int;
  using Mask = bool;

  MONOFOLD_INLINE static bool all(bool mask) { return mask; }
  MONOFOLD_INLINE static double absolute(double x) { return detail::absolute(x); }

  MONOFOLD_INLINE static double fma(double a, double b, double c) { return monofold::fma(a, b, c); }

  // Where fma is a call, it is slower than this.
  MONOFOLD_INLINE static double product_error(double a, double b, double product) {
#if defined(__CUDA_ARCH__) || defined(__FP_FAST_FMA)
    return monofold::fma(a, b, -product);
#else
    return product_error_without_fma(a, b, product);
#endif
  }
};

// `head` is what plain arithmetic gives, zeros and infinities included. `tail` is what that lacks.
template <class V>
struct DoubleDouble {
  V head;
  V tail;
};

template <class V>
struct LanesOf<DoubleDouble<V>> : LanesOf<V> {};
template <class F>
struct LanesOf<Complex<F>> : LanesOf<F> {};

template <class F>
using LaneOf = typename LanesOf<F>::Lane;
template <class F>
using IntegerOf = typename LanesOf<F>::Integer;
template <class F>
using MaskOf = typename LanesOf<F>::Mask;

// The fraction in which a product of floats or of doubles does not drift.
template <class T, class V = double>
using Doubled = If<kSame<T, float>, V, DoubleDouble<V>>;

template <class F>
MONOFOLD_INLINE F exactly(LaneOf<F> x) {
  if constexpr (kSame<F, LaneOf<F>>) {
    return x;
  } else if constexpr (kSame<F, DoubleDouble<LaneOf<F>>>) {
    return {x, LaneOf<F>{}};
  } else {
    return {exactly<decltype(F::real)>(x), {}};
  }
}

template <class V>
MONOFOLD_INLINE V head_of(V x) {
  return x;
}

template <class V>
MONOFOLD_INLINE V head_of(DoubleDouble<V> x) {
  return x.head;
}

template <class F>
MONOFOLD_INLINE LaneOf<F> head_size(F x) {
  return LanesOf<F>::absolute(head_of(x));
}

// To a double's precision.
template <class V>
MONOFOLD_INLINE V rounded(V x) {
  return x;
}

template <class V>
MONOFOLD_INLINE V rounded(DoubleDouble<V> x) {
  return x.tail != 0 && head_size(x) < highest<double>() ? x.head + x.tail : x.head;
}

template <class F>
MONOFOLD_INLINE auto rounded(Complex<F> x) {
  return Complex<decltype(rounded(x.real))>{rounded(x.real), rounded(x.imag)};
}

template <class V>
MONOFOLD_INLINE DoubleDouble<V> operator*(DoubleDouble<V> x, V power_of_two) {
  return {x.head * power_of_two, x.tail * power_of_two};
}

template <class V>
MONOFOLD_INLINE DoubleDouble<V> operator*(DoubleDouble<V> a, DoubleDouble<V> b) {
  const V head = a.head * b.head;
  return {head, LanesOf<V>::product_error(a.head, b.head, head) +
                    (a.head * b.tail + a.tail * (b.head + b.tail))};
}

// The heads may cancel, so the sum is split again.
template <class V>
MONOFOLD_INLINE DoubleDouble<V> operator+(DoubleDouble<V> a, DoubleDouble<V> b) {
  const V sum = a.head + b.head;
  const V of_b = sum - a.head;
  const V tail = ((a.head - (sum - of_b)) + (b.head - of_b)) + (a.tail + b.tail);
  const V head = rounded(DoubleDouble<V>{sum, tail});
  return {head, tail - (head - sum)};
}

template <class V>
MONOFOLD_INLINE DoubleDouble<V> operator-(DoubleDouble<V> x) {
  return {-x.head, -x.tail};
}

template <class V>
MONOFOLD_INLINE DoubleDouble<V> operator-(DoubleDouble<V> a, DoubleDouble<V> b) {
  return a + -b;
}

}  // namespace monofold::detail
