#pragma once

#include <monofold/ops/parts/moments.hpp>

namespace monofold {
namespace detail {

template <class T>
struct Variance : RescuedMoments<Variance<T>, T> {
  using Number = Real<T>;
  using Squares = RescuedSquares<Number>;

  // What underflows is too small for the result as well, so small sums need no rescue.
  MONOFOLD_INLINE static bool is_in_range(const Moments<T>& total) {
    return total.squares < highest<Number>();
  }

  MONOFOLD_INLINE Number finish(typename Variance::State state, int64_t count) const {
    if (!state.is_of_finite_elements()) return quiet_nan<Number>();
    if (is_in_range(state.plain)) [[likely]]
      return this->averaged(state.plain.squares, count);
    return this->averaged(state.rescaled, count) * Squares::kUp * Squares::kUp;
  }
};

}  // namespace detail

namespace ops {

struct var : detail::BuiltinDefaults {
  static constexpr const char* kWhenMasked = "nanvar";
  static constexpr bool kTakesDtype = true;
  static constexpr bool kKeepsElementsWide = true;
  static constexpr const char* kParameter = "ddof";

  template <class T>
  using Operator = detail::Variance<detail::Computed<T>>;
  template <class T>
  using Result = detail::Real<detail::Inexact<T>>;
};

}  // namespace ops
}  // namespace monofold
