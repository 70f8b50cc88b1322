#pragma once

#include <monofold/ops/parts/norm.hpp>

namespace monofold {
namespace detail {

template <class T>
struct EuclideanNorm : Sum<Real<T>> {
  using Input = T;

  MONOFOLD_INLINE Real<T> lift(T x) const { return inner_product(x, x); }
  MONOFOLD_INLINE Real<T> finish(Real<T> sum) const { return square_root(sum); }
};

}  // namespace detail

namespace ops {

struct vector_norm_2 : detail::NormCase {
  static constexpr double kCase = 2;

  template <class T>
  using Operator = detail::EuclideanNorm<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
