#pragma once

#include <monofold/ops/var.hpp>

namespace monofold {
namespace detail {

template <class T>
struct StandardDeviation : Variance<T> {
  MONOFOLD_INLINE Real<T> finish(typename Variance<T>::State state, int64_t count) const {
    return square_root(Variance<T>::finish(state, count));
  }
};

}  // namespace detail

namespace ops {

struct std : var {
  template <class T>
  using Operator = detail::StandardDeviation<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
