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
    T largest;  // these two are a logsumexp's
    T rest;
    T gaps;  // the sum of exp(x - largest) * (largest - x)
  };

  MONOFOLD_INLINE State identity() const { return {lowest<T>(), 0, 0}; }
  MONOFOLD_INLINE State lift(T x) const { return {x, 0, 0}; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const T gap = magnitude_up_to<T>(earlier.largest - later.largest, kVanishingGap<T>);
    const auto weight = exp_parts<MathOf<T>::kBias, true>(-gap);
    const bool earlier_leads = earlier.largest >= later.largest;
    const T rest = earlier_leads ? later.rest : earlier.rest;
    const T trailing = monofold::fma(gap, 1 + rest, earlier_leads ? later.gaps : earlier.gaps);
    const auto sum =
        LogSumExp<T>{}.combine({earlier.largest, earlier.rest}, {later.largest, later.rest});
    return {sum.largest, sum.rest,
            monofold::fma(weight.fraction * trailing, bit_cast<T>(weight.exponent_bits),
                          earlier_leads ? earlier.gaps : later.gaps)};
  }

  MONOFOLD_INLINE T finish(State state) const {
    const T nats = log1p_in_range(state.rest) + state.gaps / (1 + state.rest);
    return is_finite(state.largest) ? nats : quiet_nan<T>();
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
