#pragma once

#include <monofold/ops/parts/norm.hpp>

namespace monofold {
namespace detail {

template <class T>
struct LargestMagnitude : OfMagnitudes<T, Extreme<Real<T>, Prefer::largest>> {
  MONOFOLD_INLINE Real<T> identity() const { return 0; }
};

}  // namespace detail

namespace ops {

struct vector_norm_max : detail::NormCase {
  static constexpr auto kNeutral = detail::Neutral::zero;
  static constexpr double kCase = detail::highest<double>();

  template <class T>
  using Operator = detail::LargestMagnitude<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
