// Lets the wide numbers of ops/parts/ have a vector of doubles in place of one.
#pragma once

#include <monofold/ops/parts/double_double.hpp>

#include "simd/instructions.hpp"

template <>
struct monofold::detail::LanesOf<monofold::detail::cpu::simd::Vector<double>> {
  using Lane = cpu::simd::Vector<double>;
  using Mask = decltype(Lane{} < Lane{});
  using Integer = Mask;
  using SmallInteger = Mask;

  static bool all(Mask mask) {
    return cpu::simd::true_lanes(mask) == (1U << cpu::simd::kLanes<double>)-1;
  }

  static Lane absolute(Lane x) { return bit_cast<Lane>(bit_cast<Integer>(x) & highest<int64_t>()); }

  static Lane fma(Lane a, Lane b, Lane c) { return cpu::simd::fused_multiply_add(a, b, c); }

  static Lane product_error(Lane a, Lane b, Lane product) {
#ifdef MONOFOLD_SSE2
    return product_error_without_fma(a, b, product);
#else
    return cpu::simd::fused_multiply_add(a, b, -product);
#endif
  }
};
