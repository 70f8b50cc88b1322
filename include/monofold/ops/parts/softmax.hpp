// softmax and log_softmax. The state of a sequence's logsumexp becomes a normalizer, which is then
// applied to each of its elements.
#pragma once

#include <monofold/ops/logsumexp.hpp>

namespace monofold::detail {

// No result is NaN unless `constant` is, and then all are.
template <class T>
struct alignas(2 * sizeof(T)) Normalizer {
  T largest;
  T constant;
};

template <class T>
MONOFOLD_INLINE Normalizer<T> nan_unless_finite(T largest, T constant) {
  return {largest, largest > lowest<T>() && largest < highest<T>() ? constant : quiet_nan<T>()};
}

struct Softmax {
  // The exponential is raised by 2^kBoost and the reciprocal lowered by it. Both are then normal,
  // and a subnormal result is rounded once.
  template <class T>
  static constexpr int kBoost = 16 * sizeof(T);

  template <class T>
  MONOFOLD_INLINE static Normalizer<T> normalizer(SumOfExponentials<T> sum) {
    return nan_unless_finite(sum.largest, 1 / (1 + sum.rest) * power_of_two<T>(-kBoost<T>));
  }

  template <class T>
  MONOFOLD_INLINE static T apply(Normalizer<T> by, T x) {
    const T gap = magnitude_up_to(by.largest - x, MathOf<T>::kExpReach);
    const auto parts = exp_parts<kBoost<T>, true>(-gap);
    return bit_cast<T>(bit_cast<Bits<T>>(parts.fraction) + parts.exponent_bits) * by.constant;
  }
};

struct LogSoftmax {
  template <class T>
  MONOFOLD_INLINE static Normalizer<T> normalizer(SumOfExponentials<T> sum) {
    return nan_unless_finite(sum.largest, log1p_in_range(sum.rest));
  }

  template <class T>
  MONOFOLD_INLINE static T apply(Normalizer<T> by, T x) {
    return (x - by.largest) - by.constant;
  }
};

// The first of two passes: a logsumexp that gives its state.
template <class Op>
struct Unfinished : Op {
  using Output = Tuple<typename Op::Output, typename Op::Output>;

  MONOFOLD_INLINE Output finish(typename Op::State sum) const { return {sum.largest, sum.rest}; }
};

}  // namespace monofold::detail
