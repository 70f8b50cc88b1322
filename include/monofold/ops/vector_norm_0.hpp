#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/ops/parts/norm.hpp>

namespace monofold {
namespace detail {

template <class T>
struct NonzeroCount : Sum<uint64_t> {
  using Input = T;
  using Output = Real<T>;

  MONOFOLD_INLINE uint64_t lift(T x) const { return convert<bool>(x) ? 1 : 0; }
  MONOFOLD_INLINE Output finish(uint64_t count) const { return static_cast<Output>(count); }
};

}  // namespace detail

namespace ops {

struct vector_norm_0 : detail::NormCase {
  static constexpr auto kNeutral = detail::Neutral::zero;
  static constexpr double kCase = 0;

  template <class T>
  using Operator = detail::NonzeroCount<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
