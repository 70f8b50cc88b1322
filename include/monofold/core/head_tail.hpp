// A number as a rounded head and a small tail, so that a function of many steps is rounded once.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/core/math.hpp>

namespace monofold::detail {

template <class T>
struct HeadTail {
  T head;
  T tail = 0;

  MONOFOLD_INLINE T rounded() const { return head + tail; }
  MONOFOLD_INLINE HeadTail operator-() const { return {-head, -tail}; }

  // Exact.
  MONOFOLD_INLINE static HeadTail sum(T a, T b) {
    const T head = a + b;
    const T of_b = head - a;
    return {head, (a - (head - of_b)) + (b - of_b)};
  }

  // For a tail that is not the larger.
  MONOFOLD_INLINE HeadTail normalized() const { return {rounded(), tail - (rounded() - head)}; }

  MONOFOLD_INLINE HeadTail operator+(HeadTail other) const {
    const HeadTail heads = sum(head, other.head);
    return {heads.head, heads.tail + (tail + other.tail)};
  }

  // For a term that is not the smaller.
  MONOFOLD_INLINE HeadTail added_to(T term) const {
    const HeadTail heads = HeadTail{term, head}.normalized();
    return {heads.head, heads.tail + tail};
  }

  MONOFOLD_INLINE HeadTail operator*(T factor) const {
    const T product = head * factor;
    return {product, monofold::fma(tail, factor, monofold::fma(head, factor, -product))};
  }

  MONOFOLD_INLINE HeadTail operator*(HeadTail other) const {
    const HeadTail most = *this * other.head;
    return {most.head, monofold::fma(head, other.tail, most.tail)};
  }

  MONOFOLD_INLINE HeadTail operator/(HeadTail other) const {
    const T inverse = 1 / other.head;
    const T quotient = head * inverse;
    const T rest = monofold::fma(-quotient, other.head, head) + tail;
    return {quotient, monofold::fma(-quotient, other.tail, rest) * inverse};
  }

  MONOFOLD_INLINE HeadTail times_exactly(T power) const { return {head * power, tail * power}; }
};

template <class T>
MONOFOLD_INLINE constexpr HeadTail<T> constant_in(double head, double tail) {
  const auto own = static_cast<T>(head);
  return {own, static_cast<T>(head - own + tail)};
}

// The sum of Coefficient(i) * x^(i - First), for i from First up to End.
template <auto Coefficient, int First, int End, class T>
MONOFOLD_INLINE T series([[maybe_unused]] T x) {
  constexpr auto kOwn = static_cast<T>(Coefficient(First));
  if constexpr (First + 1 == End) {
    return kOwn;
  } else {
    return monofold::fma(series<Coefficient, First + 1, End>(x), x, kOwn);
  }
}

MONOFOLD_INLINE constexpr double inverse_factorial(int n) {
  double factorial = 1;
  for (int i = 2; i <= n; ++i) factorial *= i;
  return 1 / factorial;
}

template <class T>
MONOFOLD_INLINE T with_sign_of(T sign, T x) {
  constexpr auto kSign = bit_cast<Bits<T>>(-T{0});
  return bit_cast<T>((bit_cast<Bits<T>>(x) & ~kSign) | (bit_cast<Bits<T>>(sign) & kSign));
}

// exp(z) as (1 + excess) * 2^exponent. Beyond kReach, and for NaN, it is that of kReach.
template <class T>
struct Exponential {
  // Even a product with this is out of range.
  static constexpr T kReach = MathOf<T>::kExpReach + 10;

  MONOFOLD_INLINE explicit Exponential(HeadTail<T> z) {
    using Math = MathOf<T>;
    constexpr auto kRounder = static_cast<T>(uint64_t{3} << (Math::kFractionBits - 1));
    const T x = with_sign_of(z.head, magnitude_up_to(z.head, kReach));
    const T shifted = monofold::fma(x, Math::kLog2E, kRounder);
    const T k = shifted - kRounder;
    const T r = monofold::fma(k, -Math::kLn2, x);  // exact
    const T rest = monofold::fma(k, -Math::kLn2Rest, x == z.head ? z.tail : 0);
    const T whole = r + rest;
    const T higher = series<inverse_factorial, 2, kSame<T, float> ? 9 : 15>(whole);
    excess = HeadTail<T>{r, monofold::fma(whole * whole, higher, rest)}.normalized();
    exponent = static_cast<int32_t>(bit_cast<Bits<T>>(shifted) - bit_cast<Bits<T>>(kRounder));
  }

  MONOFOLD_INLINE HeadTail<T> fraction() const { return excess.added_to(1); }

  // In two steps, of which the first is exact.
  MONOFOLD_INLINE T scaled(T x) const {
    return x * power_of_two<T>(exponent >> 1) * power_of_two<T>(exponent - (exponent >> 1));
  }

  // For a sum with a number near 1, beside which a smaller power would count no less.
  MONOFOLD_INLINE T power_beside_one() const { return power_of_two<T>(clamp(exponent, -70, 70)); }

  MONOFOLD_INLINE HeadTail<T> minus_one() const {
    const T power = power_beside_one();
    return HeadTail<T>::sum(power, -1) + excess.times_exactly(power);
  }

  HeadTail<T> excess;
  int exponent;
};

}  // namespace monofold::detail
