#pragma once

#include <monofold/ops/linear_recurrence.hpp>

namespace monofold {
namespace detail {

// A third input has h[-1], which is folded into b[0].
template <class T>
struct LinearRecurrenceFrom : LinearRecurrence<T> {
  using Input = Tuple<T, T, T>;

  MONOFOLD_INLINE typename LinearRecurrence<T>::State lift(Input x, int64_t index) const {
    const T b = x.tail.head;
    return {x.head, index == 0 ? this->carry(x.head, x.tail.tail.head) + b : b};
  }
};

}  // namespace detail

namespace ops {

struct linear_recurrence_from : linear_recurrence {
  static constexpr const char* kInputNames[] = {"a", "b", "initial"};
  static constexpr const char* kCaseOf = "linear_recurrence";
  static constexpr double kCase = 1;

  template <class T>
  using Operator = detail::LinearRecurrenceFrom<detail::Summed<T>>;
};

}  // namespace ops
}  // namespace monofold
