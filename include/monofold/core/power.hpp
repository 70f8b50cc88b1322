// pow, log2 and log10 for floats and doubles, with the same bits on every device. They come from
// one logarithm of about 64 bits, and give what <cmath> gives for special arguments.
#pragma once

#include <monofold/core/head_tail.hpp>

namespace monofold::detail {

MONOFOLD_INLINE constexpr double atanh_coefficient(int n) { return 1.0 / (2 * n + 1); }

// x is positive and finite. With x = 2^k * m and s = (m - 1) / (m + 1), it is k ln 2 + 2 atanh(s).
MONOFOLD_INLINE HeadTail<double> long_log(double x) {
  using Long = HeadTail<double>;
  using Math = MathOf<double>;
  const int boost = x < power_of_two<double>(1 - Math::kBias) ? Math::kFractionBits : 0;
  const auto bits = bit_cast<uint64_t>(x * power_of_two<double>(boost));
  const int k = signed_exponent<double>(bits - bit_cast<uint64_t>(0x1.6a09e667f3bcdp-1));
  const auto m = bit_cast<double>(bits - (static_cast<uint64_t>(k) << Math::kFractionBits));
  const Long s = (Long{m - 1} / Long::sum(m, 1)).normalized();
  const Long square = s * s;
  const Long third{0x1.5555555555555p-2, 0x1.5555555555555p-56};
  const Long higher = third + square * series<atanh_coefficient, 2, 13>(square.head);
  const Long of_m = (s + s * square * higher).times_exactly(2);
  return (Long{Math::kLn2, Math::kLn2Rest} * static_cast<double>(k - boost) + of_m).normalized();
}

template <class T>
MONOFOLD_INLINE T log_times(T x, HeadTail<double> factor) {
  if (!(x > 0 && x < highest<T>())) return monofold::log(x);
  return static_cast<T>((long_log(x) * factor).rounded());
}

template <class T>
MONOFOLD_INLINE T log2(T x) {
  return log_times(x, {0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56});
}

template <class T>
MONOFOLD_INLINE T log10(T x) {
  return log_times(x, {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57});
}

template <class T>
MONOFOLD_INLINE T pow(T x, T y) {
  const double base = absolute(x);
  const double count = absolute(y);
  if (y == 0 || x == 1) return 1;
  if (is_nan(x) || is_nan(y)) return quiet_nan<T>();
  // Every larger number is even.
  const int64_t whole = count < 0x1p53 ? static_cast<int64_t>(count) : 0;
  const bool is_whole = count >= 0x1p53 || static_cast<double>(whole) == count;
  const T sign = is_whole && whole % 2 == 1 ? x : 1;
  if (x < 0 && !is_whole && base != highest<double>()) return quiet_nan<T>();
  if (base == 1) return sign;
  if (base == 0 || base == highest<double>() || count == highest<double>()) {
    return with_sign_of(sign, (base > 1) == (y > 0) ? highest<T>() : 0);
  }
  const Exponential<double> e(long_log(base) * static_cast<double>(y));
  return with_sign_of(sign, static_cast<T>(e.scaled(e.fraction().rounded())));
}

}  // namespace monofold::detail
