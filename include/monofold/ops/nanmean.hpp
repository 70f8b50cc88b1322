#pragma once

#include <monofold/ops/mean.hpp>

namespace monofold {
namespace detail {

template <class T>
struct NanMean {
  using Input = T;
  struct State {
    T sum;
    int64_t count;
  };
  using Output = T;

  MONOFOLD_INLINE State identity() const { return {}; }
  MONOFOLD_INLINE State lift(T x) const { return {is_nan(x) ? T{} : x, is_nan(x) ? 0 : 1}; }
  MONOFOLD_INLINE State combine(State earlier, State later) const {
    return {earlier.sum + later.sum, earlier.count + later.count};
  }
  MONOFOLD_INLINE T finish(State state) const {
    return quotient(state.sum, static_cast<double>(state.count));
  }
};

}  // namespace detail

namespace ops {

struct nanmean : mean {
  template <class T>
  static constexpr bool kTakes = detail::kIsInexact<T>;
  static constexpr const char* kFallback = "mean";

  template <class T>
  using Operator = detail::NanMean<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
