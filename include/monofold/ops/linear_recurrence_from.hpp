#pragma once

#include <monofold/ops/linear_recurrence.hpp>

namespace monofold {
namespace detail {

// A third input has h[-1], which is folded into the first element's state.
template <class T>
struct LinearRecurrenceFrom : LinearRecurrence<T> {
  using Base = LinearRecurrence<T>;
  using Gate = Field<0, typename Base::Input>;
  using Input = Tuple<Gate, T, T>;
  using State = typename Base::State;
  static constexpr bool kHasOwnStart = true;

  MONOFOLD_INLINE State lift(Input x, int64_t index) const {
    const State own = Base::lift({x.head, x.tail.head});
    return index == 0 ? Base::combine(Base::lift({convert<Gate>(1), x.tail.tail.head}), own) : own;
  }

  MONOFOLD_INLINE auto lift_plain(Input x, int64_t index) const {
    auto own = Base::lift_plain({x.head, x.tail.head}, index);
    if (index != 0) return own;
    const auto start = Base::lift_plain({convert<Gate>(1), x.tail.tail.head}, index);
    // No run takes a gate of NaN.
    if (!Base::template Run<1>::takes_term(start.term)) {
      return Base::lift_plain({convert<Gate>(quiet_nan<double>()), T{}}, index);
    }
    return own.after(start);
  }

  template <int N>
    requires kIsInexact<T>
  MONOFOLD_INLINE State fold_run(const Array<Input, N>& run, int count, int64_t index) const {
    return fold_plain_run(*this, run, count, index);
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
