#pragma once

#include <monofold/ops/parts/norm.hpp>
#include <monofold/ops/parts/rescued.hpp>

namespace monofold {
namespace detail {

template <class T>
struct SumOfSquares : Sum<Real<T>> {
  using Input = T;

  MONOFOLD_INLINE Real<T> lift(T x) const { return inner_product(x, x); }
};

template <class T>
struct EuclideanNorm : Rescued<EuclideanNorm<T>, SumOfSquares<T>> {
  using Output = Real<T>;
  using State = RescuedSquares<Output>;

  MONOFOLD_INLINE State identity() const { return {}; }

  MONOFOLD_INLINE State lift(T x) const {
    const Output square = inner_product(x, x);
    const T rescaled = x * (square < highest<Output>() ? +State::kUp : +State::kDown);
    return {square, inner_product(rescaled, rescaled)};
  }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const Output sum = earlier.plain + later.plain;
    if (sum < highest<Output>()) [[likely]]
      return {sum, earlier.rescaled + later.rescaled};
    return {sum, earlier.times_down() + later.times_down()};
  }

  MONOFOLD_INLINE Output finish(State sum, int64_t count) const {
    const bool is_small = State::has_underflowed(sum.plain, count);
    if (!is_small && sum.plain < highest<Output>()) [[likely]]
      return square_root(sum.plain);
    return square_root(sum.rescaled) * (is_small ? +State::kDown : +State::kUp);
  }

  MONOFOLD_INLINE static bool is_in_range(Output sum) { return State::is_in_range(sum); }
  MONOFOLD_INLINE static State from_plain(Output sum) { return State::from_plain(sum); }
};

}  // namespace detail

namespace ops {

struct vector_norm_2 : detail::NormCase {
  static constexpr auto kNeutral = detail::Neutral::zero;
  static constexpr double kCase = 2;

  template <class T>
  using Operator = detail::EuclideanNorm<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
