#pragma once

#include <monofold/ops/mean.hpp>

namespace monofold {
namespace detail {

// Folds the elements with an operator that adds them, a NaN as 0, and counts the others.
template <class Adding>
struct CountedSum {
  using Input = typename Adding::Input;
  struct State {
    typename Adding::State sum;
    int64_t count;
  };

  MONOFOLD_INLINE static State identity() { return {}; }

  MONOFOLD_INLINE static State lift(Input x) {
    return {Adding{}.lift(is_nan(x) ? Input{} : x), is_nan(x) ? 0 : 1};
  }

  MONOFOLD_INLINE static State combine(State earlier, State later) {
    return {earlier.sum + later.sum, earlier.count + later.count};
  }

  template <int N>
  MONOFOLD_INLINE static State fold_run(const Array<Input, N>& run, int count, int64_t index) {
    Array<Input, N> present;
    int absent = 0;
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) {
      present[i] = is_nan(run[i]) ? Input{} : run[i];
      if (i < count && is_nan(run[i])) ++absent;
    }
    return {detail::fold_run(Adding{}, present, count, index), count - absent};
  }
};

template <class T>
struct NanMean : Rescued<NanMean<T>, CountedSum<Sum<T>>> {
  using Counted = CountedSum<Mean<T>>;
  using Total = typename CountedSum<Sum<T>>::State;
  using State = typename Counted::State;
  using Output = T;

  MONOFOLD_INLINE State identity() const { return {}; }
  MONOFOLD_INLINE State lift(T x) const { return Counted::lift(x); }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    return Counted::combine(earlier, later);
  }

  MONOFOLD_INLINE T finish(State state) const { return Mean<T>{}.finish(state.sum, state.count); }

  MONOFOLD_INLINE static bool is_in_range(Total total) { return is_finite(total.sum); }

  MONOFOLD_INLINE static State from_plain(Total total) {
    return {Mean<T>::from_plain(total.sum), total.count};
  }
};

}  // namespace detail

namespace ops {

struct nanmean : mean {
  static constexpr auto kNeutral = detail::Neutral::none;
  template <class T>
  static constexpr bool kTakes = detail::kIsInexact<T>;
  static constexpr const char* kFallback = "mean";

  template <class T>
  using Operator = detail::NanMean<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
