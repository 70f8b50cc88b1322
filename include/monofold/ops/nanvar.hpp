#pragma once

#include <monofold/ops/var.hpp>

namespace monofold {
namespace detail {

// A variance or a standard deviation of the elements that are not NaN.
template <class Whole, class T = typename Whole::Input>
struct OfPresentMoments : Rescued<OfPresentMoments<Whole>, PresentMoments<T>> {
  using Output = Real<T>;
  struct State {
    typename Whole::State moments;
    int64_t count;  // exact, as that of the moments is not
  };

  MONOFOLD_INLINE State identity() const { return {}; }
  MONOFOLD_INLINE State lift(T x) const { return from_plain(PresentMoments<T>{}.lift(x)); }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    if (later.count == 0) return earlier;
    if (earlier.count == 0) return later;
    return {Whole{}.combine(earlier.moments, later.moments), earlier.count + later.count};
  }

  MONOFOLD_INLINE Output finish(State state) const {
    return Whole{{{}, ddof}}.finish(state.moments, state.count);
  }

  // A total is of no use if its count may have been rounded.
  MONOFOLD_INLINE static bool is_in_range(const Moments<T>& total) {
    return Whole::is_in_range(total) &&
           total.count <= power_of_two<Output>(MathOf<Output>::kFractionBits);
  }

  MONOFOLD_INLINE static State from_plain(Moments<T> total) {
    return {Whole::from_plain(total), static_cast<int64_t>(total.count)};
  }

  double ddof;
};

}  // namespace detail

namespace ops {

struct nanvar : var {
  static constexpr auto kNeutral = detail::Neutral::nan;
  static constexpr const char* kWhenMasked = nullptr;
  template <class T>
  static constexpr bool kTakes = detail::kIsInexact<T>;
  static constexpr const char* kFallback = "var";

  template <class T>
  using Operator = detail::OfPresentMoments<detail::Variance<detail::Computed<T>>>;
};

}  // namespace ops
}  // namespace monofold
