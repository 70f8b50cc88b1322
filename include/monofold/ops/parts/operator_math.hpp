// Functions for an operator's arithmetic, which give the same bits on every device.
#pragma once

#include <monofold/core/activations.hpp>
#include <monofold/core/complex.hpp>
#include <monofold/core/power.hpp>
#include <monofold/core/trigonometry.hpp>
#include <monofold/ops/parts/extreme.hpp>

namespace monofold {
namespace detail {

// As in <cmath>, an integer counts as a double.
template <class T>
using Floating = If<kIsFloat<T>, T, double>;

template <Prefer Direction, class A, class B>
MONOFOLD_INLINE constexpr auto extreme_of(A a, B b) {
  using T = If<kSame<A, B>, A, decltype(a + b)>;
  if constexpr (kIsFloat<T>) {
    return Extreme<T, Direction>{}.combine(static_cast<T>(a), static_cast<T>(b));
  } else {
    return Direction == Prefer::largest ? max<T>(a, b) : min<T>(a, b);
  }
}

}  // namespace detail

namespace math {

using detail::quiet_nan;
using monofold::fma;

// For floats, these two are the infinities.
using detail::highest;

template <class T>
MONOFOLD_INLINE constexpr T lowest() {
  if constexpr (detail::kSame<T, bool>) {
    return false;
  } else {
    return detail::lowest<T>();
  }
}

template <class T>
MONOFOLD_INLINE constexpr bool isnan(T x) {
  return detail::is_nan(x);
}

// These two give NaN if either argument is, and count -0 as smaller than +0.
template <class A, class B>
MONOFOLD_INLINE auto max(A a, B b) {
  return detail::extreme_of<detail::Prefer::largest>(a, b);
}

template <class A, class B>
MONOFOLD_INLINE auto min(A a, B b) {
  return detail::extreme_of<detail::Prefer::smallest>(a, b);
}

template <class T>
MONOFOLD_INLINE auto abs(T x) {
  if constexpr (detail::kIsInexact<T>) {
    return detail::magnitude(x);
  } else {
    return static_cast<T>(x > 0 ? x : 0 - static_cast<uint64_t>(x));
  }
}

template <class T>
MONOFOLD_INLINE T conj(T x) {
  return detail::conjugate(x);
}

#define MONOFOLD_OF_FLOATS(name, function)                  \
  template <class T>                                        \
  MONOFOLD_INLINE auto name(T x) {                          \
    return (function)(static_cast<detail::Floating<T>>(x)); \
  }
MONOFOLD_OF_FLOATS(sqrt, detail::square_root)
MONOFOLD_OF_FLOATS(exp, monofold::exp)
MONOFOLD_OF_FLOATS(log, monofold::log)
MONOFOLD_OF_FLOATS(log1p, monofold::log1p)
MONOFOLD_OF_FLOATS(exp2, detail::exp2)
MONOFOLD_OF_FLOATS(expm1, detail::expm1)
MONOFOLD_OF_FLOATS(log2, detail::log2)
MONOFOLD_OF_FLOATS(log10, detail::log10)
MONOFOLD_OF_FLOATS(sin, detail::sin)
MONOFOLD_OF_FLOATS(cos, detail::cos)
MONOFOLD_OF_FLOATS(tanh, detail::tanh)
MONOFOLD_OF_FLOATS(erf, detail::erf)
MONOFOLD_OF_FLOATS(sigmoid, detail::sigmoid)
MONOFOLD_OF_FLOATS(silu, detail::silu)
MONOFOLD_OF_FLOATS(softplus, detail::softplus)
MONOFOLD_OF_FLOATS(gelu, detail::gelu)
MONOFOLD_OF_FLOATS(gelu_tanh, detail::gelu_tanh)
#undef MONOFOLD_OF_FLOATS

template <class T>
MONOFOLD_INLINE auto rsqrt(T x) {
  return 1 / math::sqrt(x);
}

template <class A, class B>
MONOFOLD_INLINE auto pow(A x, B y) {
  using T = detail::Floating<decltype(x * y)>;
  return detail::pow(static_cast<T>(x), static_cast<T>(y));
}

}  // namespace math
}  // namespace monofold
