#pragma once

#include <monofold/ops/sum.hpp>

namespace monofold {
namespace detail {

template <class T>
struct Mean : Sum<T> {
  MONOFOLD_INLINE T finish(T sum, int64_t count) const {
    return quotient(sum, static_cast<double>(count));
  }
};

}  // namespace detail

namespace ops {

struct mean : detail::BuiltinDefaults {
  static constexpr bool kTakesDtype = true;

  template <class T>
  using Operator = detail::Mean<detail::Computed<T>>;
  template <class T>
  using Result = detail::Inexact<T>;
};

}  // namespace ops
}  // namespace monofold
