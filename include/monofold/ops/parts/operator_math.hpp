// Functions for an operator's arithmetic, which give the same bits on every device.
#pragma once

#include <monofold/core/complex.hpp>
#include <monofold/core/math.hpp>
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

template <class T>
MONOFOLD_INLINE auto sqrt(T x) {
  return detail::square_root<detail::Floating<T>>(x);
}

template <class T>
MONOFOLD_INLINE auto exp(T x) {
  return monofold::exp<detail::Floating<T>>(x);
}

template <class T>
MONOFOLD_INLINE auto log(T x) {
  return monofold::log<detail::Floating<T>>(x);
}

template <class T>
MONOFOLD_INLINE auto log1p(T x) {
  return monofold::log1p<detail::Floating<T>>(x);
}

}  // namespace math
}  // namespace monofold
