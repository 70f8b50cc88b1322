// Complex arithmetic by the schoolbook formulas, with each product and sum rounded.
#pragma once

#include <monofold/core/numbers.hpp>

namespace monofold {

template <class T>
MONOFOLD_INLINE Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.real + b.real, a.imag + b.imag};
}

template <class T>
MONOFOLD_INLINE Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return {a.real - b.real, a.imag - b.imag};
}

template <class T>
MONOFOLD_INLINE Complex<T> operator*(Complex<T> a, Complex<T> b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

template <class T>
MONOFOLD_INLINE Complex<T> operator*(Complex<T> a, T b) {
  return {a.real * b, a.imag * b};
}

namespace detail {

// These take real numbers too.

// A number like T, whose parts are of type F.
template <class T, class F>
using PartsAs = If<kIsComplex<T>, Complex<F>, F>;

MONOFOLD_EITHER_SIDE
template <class T, class Function>
MONOFOLD_INLINE auto by_parts(T x, const Function& function) {
  return function(x);
}

MONOFOLD_EITHER_SIDE
template <class T, class Function>
MONOFOLD_INLINE auto by_parts(Complex<T> x, const Function& function) {
  return Complex<decltype(function(x.real))>{function(x.real), function(x.imag)};
}

MONOFOLD_EITHER_SIDE
template <class T, class Test>
MONOFOLD_INLINE auto all_parts(T x, const Test& test) {
  return test(x);
}

MONOFOLD_EITHER_SIDE
template <class T, class Test>
MONOFOLD_INLINE auto all_parts(Complex<T> x, const Test& test) {
  return test(x.real) && test(x.imag);
}

template <class T>
MONOFOLD_INLINE T conjugate(T x) {
  if constexpr (kIsComplex<T>) {
    return {x.real, -x.imag};
  } else {
    return x;
  }
}

// The real part of conjugate(a) * b.
template <class T>
MONOFOLD_INLINE Real<T> inner_product(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return a.real * b.real + a.imag * b.imag;
  } else {
    return a * b;
  }
}

// Rounded once, also where T could not hold the divisor.
template <class T>
MONOFOLD_INLINE T quotient(T x, double divisor) {
  if constexpr (kIsComplex<T>) {
    return {quotient(x.real, divisor), quotient(x.imag, divisor)};
  } else {
    const auto narrow = static_cast<T>(divisor);
    return narrow == divisor ? x / narrow : static_cast<T>(x / divisor);
  }
}

// |x|, which overflows only if the result does.
template <class T>
MONOFOLD_INLINE Real<T> magnitude(T x) {
  if constexpr (kIsComplex<T>) {
    const Real<T> large = larger(absolute(x.real), absolute(x.imag));
    if (large == 0 || !(large < highest<Real<T>>())) return large;
    const Real<T> ratio = smaller(absolute(x.real), absolute(x.imag)) / large;
    return large * square_root(1 + ratio * ratio);
  } else {
    return absolute(x);
  }
}

template <class T>
MONOFOLD_INLINE bool is_finite(T x) {
  if constexpr (kIsComplex<T>) {
    return is_finite(x.real) && is_finite(x.imag);
  } else {
    return absolute(x) < highest<T>();
  }
}

}  // namespace detail
}  // namespace monofold
