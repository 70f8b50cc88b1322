#pragma once

#include <monofold/core/math.hpp>
#include <monofold/ops/parts/norm.hpp>

namespace monofold {
namespace detail {

// Powers go through exp and log, which would cost a float several bits.
template <class T>
struct PowerNorm : Sum<double> {
  using Input = T;

  MONOFOLD_INLINE double lift(T x) const {
    return monofold::exp(order * monofold::log(static_cast<double>(magnitude(x))));
  }
  MONOFOLD_INLINE double finish(double sum) const {
    return monofold::exp(monofold::log(sum) / order);
  }

  double order;
};

}  // namespace detail

namespace ops {

struct vector_norm : detail::NormBuiltin {
  static constexpr const char* kParameter = "ord";
  static constexpr double kDefault = 2;

  template <class T>
  using Operator = detail::PowerNorm<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
