#pragma once

#include <monofold/ops/parts/norm.hpp>

namespace monofold {
namespace detail {

template <class T>
using SmallestMagnitude = OfMagnitudes<T, Extreme<Real<T>, Prefer::smallest>>;

}  // namespace detail

namespace ops {

struct vector_norm_min : detail::NormCase {
  static constexpr double kCase = detail::lowest<double>();
  static constexpr int kMinLength = 1;

  template <class T>
  using Operator = detail::SmallestMagnitude<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
