#pragma once

#include <monofold/ops/mean.hpp>
#include <monofold/ops/var.hpp>

namespace monofold {
namespace detail {

// The moments have a mean of their own, but not with the bits of `mean`.
template <class T>
struct VarianceAndMean : Rescued<VarianceAndMean<T>, MomentsAndSum<T>> {
  using Total = typename MomentsAndSum<T>::State;
  using Output = Tuple<Real<T>, T>;
  struct State {
    typename Variance<T>::State moments;
    typename Mean<T>::State sum;
  };

  MONOFOLD_INLINE State identity() const { return {}; }
  MONOFOLD_INLINE State lift(T x) const { return {Variance<T>{}.lift(x), Mean<T>{}.lift(x)}; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    return {Variance<T>{}.combine(earlier.moments, later.moments), earlier.sum + later.sum};
  }

  MONOFOLD_INLINE Output finish(State state, int64_t count) const {
    return {Variance<T>{{{}, ddof}}.finish(state.moments, count),
            Mean<T>{}.finish(state.sum, count)};
  }

  MONOFOLD_INLINE static bool is_in_range(const Total& total) {
    return Variance<T>::is_in_range(total.moments) && Mean<T>::is_in_range(total.sum);
  }

  MONOFOLD_INLINE static State from_plain(Total total) {
    return {Variance<T>::from_plain(total.moments), Mean<T>::from_plain(total.sum)};
  }

  double ddof;
};

}  // namespace detail

namespace ops {

struct var_mean : var {
  static constexpr const char* kWhenMasked = nullptr;
  static constexpr const char* kOutputNames[] = {"out.var", "out.mean"};

  template <class T>
  using Operator = detail::VarianceAndMean<detail::Computed<T>>;
  template <class T>
  using Result = Tuple<var::Result<T>, mean::Result<T>>;
};

}  // namespace ops
}  // namespace monofold
