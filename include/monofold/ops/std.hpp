#pragma once

#include <monofold/ops/var.hpp>

namespace monofold {
namespace detail {

template <class T>
struct StandardDeviation : RescuedMoments<StandardDeviation<T>, T> {
  using Number = Real<T>;
  using Squares = RescuedSquares<Number>;

  MONOFOLD_INLINE static bool is_in_range(const Moments<T>& total) {
    return Squares::is_in_range(total.squares);
  }

  MONOFOLD_INLINE Number finish(typename StandardDeviation::State state, int64_t count) const {
    if (!state.is_of_finite_elements()) return quiet_nan<Number>();
    const Number variance = this->averaged(state.plain.squares, count);
    const bool is_small = Squares::has_underflowed(state.plain.squares, count);
    if (!is_small && variance < highest<Number>()) [[likely]]
      return square_root(variance);
    const Number squares = is_small ? state.rescaled : state.squares().times_down();
    // Without degrees of freedom, squares that vanish on the way down must still give infinity.
    if (static_cast<double>(count) <= this->ddof && !is_small) return variance;
    return square_root(this->averaged(squares, count)) *
           (is_small ? +Squares::kDown : +Squares::kUp);
  }
};

}  // namespace detail

namespace ops {

struct std : var {
  static constexpr const char* kWhenMasked = "nanstd";
  template <class T>
  using Operator = detail::StandardDeviation<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
