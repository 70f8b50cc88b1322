#pragma once

#include <monofold/ops/nanvar.hpp>
#include <monofold/ops/std.hpp>

namespace monofold::ops {

struct nanstd : nanvar {
  static constexpr const char* kFallback = "std";

  template <class T>
  using Operator = detail::OfPresentMoments<detail::StandardDeviation<detail::Computed<T>>>;
};

}  // namespace monofold::ops
