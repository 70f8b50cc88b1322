// An operator on `Width` independent states at once.
#pragma once

#include <monofold/core/operator.hpp>

namespace monofold::detail::cuda {

template <class Op, int Width>
struct SideBySide {
  using State = Array<typename Op::State, Width>;
  using Input = State;
  static constexpr bool kAnyOrder = AnyOrder<Op>;

  using Plain = SideBySide<typename PlainOf<Op>::Type, Width>;

  If<__is_empty(Op), Op, const Op&> op;

  MONOFOLD_DEVICE State identity() const {
    State state;
    MONOFOLD_UNROLL
    for (int i = 0; i < Width; ++i) state[i] = op.identity();
    return state;
  }

  MONOFOLD_DEVICE State lift(const State& states) const { return states; }

  MONOFOLD_DEVICE State combine(State earlier, const State& later) const {
    MONOFOLD_UNROLL
    for (int i = 0; i < Width; ++i) earlier[i] = op.combine(earlier[i], later[i]);
    return earlier;
  }

  // These two are for an operator that is rescued.
  template <class Total>
  MONOFOLD_DEVICE static bool is_in_range(const Array<Total, Width>& totals) {
    bool all = true;
    MONOFOLD_UNROLL
    for (int i = 0; i < Width; ++i) all &= Op::is_in_range(totals[i]);
    return all;
  }

  template <class Total>
  MONOFOLD_DEVICE static State from_plain(const Array<Total, Width>& totals) {
    State state;
    MONOFOLD_UNROLL
    for (int i = 0; i < Width; ++i) state[i] = Op::from_plain(totals[i]);
    return state;
  }
};

}  // namespace monofold::detail::cuda
