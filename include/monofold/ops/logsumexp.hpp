#pragma once

#include <monofold/core/math.hpp>
#include <monofold/ops/parts/builtin.hpp>

namespace monofold {
namespace detail {

// A sum of exponentials, as exp(largest) * (1 + rest). Only differences of elements are
// exponentiated, so nothing overflows. The 1 is kept apart, so a small rest loses no bits.
template <class T>
struct SumOfExponentials {
  T largest;
  T rest;  // always finite
};

// At this gap the exponent's bits are 0, and the smaller side counts for exactly nothing. The NaN
// between equal infinities ends up there too.
template <class T>
inline constexpr int kVanishingGap = kSame<T, float> ? 88 : 709;

// Each combine takes one exp, and so a reduction takes one for each element.
template <class T>
struct LogSumExp {
  using Input = T;
  using State = SumOfExponentials<T>;
  using Output = T;

  // Combining with it leaves every bit alone.
  MONOFOLD_INLINE State identity() const { return {lowest<T>(), 0}; }
  MONOFOLD_INLINE State lift(T x) const { return {x, 0}; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const T gap = magnitude_up_to<T>(earlier.largest - later.largest, kVanishingGap<T>);
    const auto weight = exp_parts<MathOf<T>::kBias, true>(-gap);
    const bool earlier_leads = earlier.largest >= later.largest;
    const T leading = earlier_leads ? earlier.rest : later.rest;
    const T trailing = earlier_leads ? later.rest : earlier.rest;
    return {larger(earlier.largest, later.largest),
            monofold::fma(monofold::fma(weight.fraction, trailing, weight.fraction),
                          bit_cast<T>(weight.exponent_bits), leading)};
  }

  // Subtracting a zero keeps the sign of a lone -0, which adding one would not.
  MONOFOLD_INLINE T finish(State state) const {
    return state.largest - (0 - log1p_in_range(state.rest));
  }
};

}  // namespace detail

namespace ops {

struct logsumexp : detail::RealBuiltinDefaults {
  static constexpr auto kNeutral = detail::Neutral::lowest;
  static constexpr bool kTakesDtype = true;

  template <class T>
  using Result = detail::If<detail::kIsFloat<T>, T, double>;
  template <class T>
  using Operator = detail::LogSumExp<detail::If<detail::kIsHalf<T>, float, Result<T>>>;
};

}  // namespace ops
}  // namespace monofold
