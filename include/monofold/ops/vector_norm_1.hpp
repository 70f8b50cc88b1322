#pragma once

#include <monofold/ops/parts/norm.hpp>

namespace monofold {
namespace detail {

template <class T>
using SumOfMagnitudes = OfMagnitudes<T, Sum<Real<T>>>;

}  // namespace detail

namespace ops {

struct vector_norm_1 : detail::NormCase {
  static constexpr auto kNeutral = detail::Neutral::zero;
  static constexpr double kCase = 1;

  template <class T>
  using Operator = detail::SumOfMagnitudes<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
