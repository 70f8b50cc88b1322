#pragma once

#include <monofold/ops/sum.hpp>

namespace monofold {
namespace detail {

template <class T>
struct NanSum : Sum<T> {
  MONOFOLD_INLINE T lift(T x) const { return is_nan(x) ? T{} : x; }
};

}  // namespace detail

namespace ops {

struct nansum : sum {
  template <class T>
  static constexpr bool kTakes = detail::kIsInexact<T>;
  static constexpr const char* kFallback = "sum";

  template <class T>
  using Operator = detail::NanSum<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
