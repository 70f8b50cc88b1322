#pragma once

#include <monofold/ops/prod.hpp>

namespace monofold {
namespace detail {

template <class T>
struct NanProduct : ScaledProduct<T> {
  using Whole = ScaledProduct<T>;

  MONOFOLD_INLINE static T or_one(T x) { return is_nan(x) ? convert<T>(1) : x; }
  MONOFOLD_INLINE typename Whole::State lift(T x) const { return Whole::lift(or_one(x)); }
  MONOFOLD_INLINE PlainFactor<T> lift_plain(T x, int64_t index) const {
    return Whole::lift_plain(or_one(x), index);
  }
  template <int N>
  MONOFOLD_INLINE typename Whole::State fold_run(Array<T, N> run, int count, int64_t index) const {
    MONOFOLD_UNROLL
    for (T& x : run.items) x = or_one(x);
    return Whole::fold_run(run, count, index);
  }
};

}  // namespace detail

namespace ops {

struct nanprod : prod {
  template <class T>
  static constexpr bool kTakes = detail::kIsInexact<T>;
  static constexpr const char* kFallback = "prod";

  template <class T>
  using Operator = detail::NanProduct<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
