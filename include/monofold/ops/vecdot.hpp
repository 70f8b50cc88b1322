#pragma once

#include <monofold/ops/sum.hpp>

namespace monofold {
namespace detail {

template <class T>
struct DotProduct : Sum<T> {
  using Input = Tuple<T, T>;

  MONOFOLD_INLINE T lift(Input pair) const { return conjugate(pair.head) * pair.tail.head; }
};

}  // namespace detail

namespace ops {

struct vecdot : detail::BuiltinDefaults {
  static constexpr auto kNeutral = detail::Neutral::zero;
  static constexpr bool kTakesDtype = true;
  static constexpr const char* kInputNames[] = {"x", "y"};

  template <class T>
  using Operator = detail::DotProduct<detail::Summed<T>>;
  template <class T>
  using Result = T;
};

}  // namespace ops
}  // namespace monofold
