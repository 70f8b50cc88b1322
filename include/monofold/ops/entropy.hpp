#pragma once

#include <monofold/ops/logsumexp.hpp>

namespace monofold {
namespace detail {

// The entropy of softmax(x), in nats. Both of its terms are sums of numbers that are not negative,
// so nothing cancels.
template <class T>
struct Entropy {
  using Input = T;
  using Output = T;

  struct State {
    SumOfExponentials<T> sum;
    T gaps;  // the sum of exp(x - largest) * (largest - x)
  };

  MONOFOLD_INLINE State identity() const { return {LogSumExp<T>{}.identity(), 0}; }
  MONOFOLD_INLINE State lift(T x) const { return {LogSumExp<T>{}.lift(x), 0}; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const T gap = magnitude_up_to<T>(earlier.sum.largest - later.sum.largest, kVanishingGap<T>);
    const auto weight = exp_parts<MathOf<T>::kBias, true>(-gap);
    const bool earlier_leads = earlier.sum.largest >= later.sum.largest;
    const T rest = earlier_leads ? later.sum.rest : earlier.sum.rest;
    const T trailing = monofold::fma(gap, 1 + rest, earlier_leads ? later.gaps : earlier.gaps);
    return {LogSumExp<T>{}.combine(earlier.sum, later.sum),
            monofold::fma(weight.fraction * trailing, bit_cast<T>(weight.exponent_bits),
                          earlier_leads ? earlier.gaps : later.gaps)};
  }

  MONOFOLD_INLINE T finish(State state) const {
    const T nats = log1p_in_range(state.sum.rest) + state.gaps / (1 + state.sum.rest);
    return is_finite(state.sum.largest) ? nats : quiet_nan<T>();
  }
};

}  // namespace detail

namespace ops {

struct entropy : logsumexp {
  template <class T>
  using Operator = detail::Entropy<typename logsumexp::Operator<T>::Input>;
};

}  // namespace ops
}  // namespace monofold
