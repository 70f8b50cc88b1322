#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/ops/sum.hpp>

namespace monofold {
namespace detail {

// h[i] = a[i] * h[i - 1] + b[i]. A state is the map from h to factor * h + term.
template <class T>
struct LinearRecurrence {
  using Input = Tuple<T, T>;
  struct State {
    T factor;
    T term;
  };
  using Output = T;

  MONOFOLD_INLINE State identity() const { return {convert<T>(1), T{}}; }
  MONOFOLD_INLINE State lift(Input x) const { return {x.head, x.tail.head}; }
  MONOFOLD_INLINE State combine(State earlier, State later) const {
    return {carry(later.factor, earlier.factor), carry(later.factor, earlier.term) + later.term};
  }
  MONOFOLD_INLINE T finish(State state) const { return state.term; }

  // A zero stays zero, as in a loop, also where a product of many factors has overflowed.
  MONOFOLD_INLINE static T carry(T factor, T x) {
    return kIsInexact<T> && !convert<bool>(x) ? x : factor * x;
  }
};

}  // namespace detail

namespace ops {

struct linear_recurrence : sum {
  static constexpr const char* kInputNames[] = {"a", "b"};

  template <class T>
  using Operator = detail::LinearRecurrence<detail::Summed<T>>;
};

}  // namespace ops
}  // namespace monofold
