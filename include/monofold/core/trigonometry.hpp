// sin and cos for floats and doubles of any size, with the same bits on every device.
#pragma once

#include <monofold/core/head_tail.hpp>

namespace monofold::detail {

// quarters * pi / 2 + rest, but for whole turns.
struct Angle {
  static constexpr double kQuarter = 0x1.921fb54442d18p0, kQuarterRest = 0x1.1a62633145c07p-54;
  static constexpr double kLarge = 0x1p28;

  int quarters;
  HeadTail<double> rest;
};

// Cody and Waite's reduction, for 0 <= x < kLarge.
MONOFOLD_INLINE Angle small_angle(double x) {
  constexpr double kRounder = 0x3p51;
  const double n = monofold::fma(x, 0x1.45f306dc9c883p-1, kRounder) - kRounder;
  const HeadTail<double> most{monofold::fma(-n, Angle::kQuarter, x)};  // exact
  const HeadTail<double> lacking{Angle::kQuarterRest, -0x1.f1976b7ed8fbcp-110};
  return {static_cast<int>(n), (most + lacking * -n).normalized()};
}

// Payne and Hanek's, for any larger finite x: 192 bits of x * 2 / pi, from its twos downwards.
template <int Words = 6>
MONOFOLD_NO_INLINE Angle large_angle(double x) {
  // The first word stands before the point.
  static constexpr uint32_t kTwoOverPi[] = {
      0,          0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
      0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c,
      0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4,
      0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf,
      0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea,
      0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab};
  const auto bits = bit_cast<uint64_t>(x);
  const int skipped = static_cast<int>(bits >> 52) - 1075 + 30;
  const uint64_t low = bits & 0xffffffff;
  const uint64_t high = (bits >> 32 & 0xfffff) | 0x100000;
  uint32_t digits[Words];
  uint64_t carry = 0;
  for (int i = Words - 1; i >= 0; --i) {
    const uint32_t* at = kTwoOverPi + skipped / 32 + i;
    const uint64_t word = (uint64_t{at[0]} << 32 | at[1]) << skipped % 32 >> 32;
    const uint64_t product = word * low + (carry & 0xffffffff);
    carry = (carry >> 32) + (product >> 32) + word * high;
    digits[i] = static_cast<uint32_t>(product);
  }
  // The two highest bits count quarters. The rest has a sign, and what cancels does so exactly.
  const int32_t first = static_cast<int32_t>(digits[0] << 2) / 4;
  HeadTail<double> rest{first * 0x1p-30};
  for (int i = 1; i < Words; ++i) {
    rest = (rest + HeadTail<double>{digits[i] * power_of_two<double>(-30 - 32 * i)}).normalized();
  }
  return {static_cast<int>((digits[0] - static_cast<uint32_t>(first)) >> 30),
          (rest * HeadTail<double>{Angle::kQuarter, Angle::kQuarterRest}).normalized()};
}

MONOFOLD_INLINE constexpr double sine_coefficient(int n) { return inverse_factorial(2 * n + 1); }
MONOFOLD_INLINE constexpr double cosine_coefficient(int n) { return inverse_factorial(2 * n); }

// sin(x + quarters * pi / 2), for x >= 0.
MONOFOLD_INLINE double shifted_sine(double x, int quarters) {
  if (!(x < highest<double>())) return quiet_nan<double>();
  const Angle angle = x < Angle::kLarge ? small_angle(x) : large_angle(x);
  const HeadTail<double> r = angle.rest;
  const HeadTail<double> square = -(r * r);
  const double s = square.head;
  quarters += angle.quarters;
  const HeadTail<double> value =
      quarters % 2 == 0
          ? HeadTail<double>{r.head, monofold::fma(r.head * s, series<sine_coefficient, 1, 9>(s),
                                                   monofold::fma(r.tail, s / 2, r.tail))}
          : HeadTail<double>{s / 2, monofold::fma(s * s, series<cosine_coefficient, 2, 10>(s),
                                                  square.tail / 2)}
                .added_to(1);
  return (quarters & 2) == 0 ? value.rounded() : -value.rounded();
}

template <class T>
MONOFOLD_INLINE T sin(T x) {
  const auto of_size = static_cast<T>(shifted_sine(absolute(x), 0));
  return is_nan(of_size) ? quiet_nan<T>() : of_size * with_sign_of<T>(x, 1);
}

template <class T>
MONOFOLD_INLINE T cos(T x) {
  return static_cast<T>(shifted_sine(absolute(x), 1));
}

}  // namespace monofold::detail
