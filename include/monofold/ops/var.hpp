#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/ops/parts/builtin.hpp>

namespace monofold {
namespace detail {

// The mean is kept as a distance from the first element. Means far from zero then cancel exactly,
// where Chan's merge would subtract two rounded ones.
template <class T>
struct Variance {
  using Number = Real<T>;
  using Input = T;
  struct State {
    T first;  // times kShrink, as is the offset
    T offset;
    Number count;  // it only weighs, so it may round
    Number squares;
  };
  using Output = Number;

  MONOFOLD_INLINE State identity() const { return {}; }
  MONOFOLD_INLINE State lift(T x) const { return {x * kShrink, T{}, 1, 0}; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const Number count = earlier.count + later.count;
    // Nearly all subtrees meet their equal, which takes no division.
    const Number share = earlier.count == later.count ? Number{0.5} : later.count / count;
    const T gap = (later.first - earlier.first) - (earlier.offset - later.offset);
    const Number weight = earlier.count * share / (kShrink * kShrink);
    return {earlier.first, earlier.offset + gap * share, count,
            (earlier.squares + later.squares) + inner_product(gap * weight, gap)};
  }

  MONOFOLD_INLINE Number finish(State state, int64_t count) const {
    if (!is_finite(state.first + state.offset)) return quiet_nan<Number>();
    return quotient(state.squares, max(static_cast<double>(count) - ddof, 0.0));
  }

  double ddof;

  // No gap between finite elements overflows, so the mean is finite just if they all are.
  static constexpr Number kShrink = 0.125;
};

}  // namespace detail

namespace ops {

struct var : detail::BuiltinDefaults {
  static constexpr bool kTakesDtype = true;
  static constexpr const char* kParameter = "ddof";

  template <class T>
  using Operator = detail::Variance<detail::Computed<T>>;
  template <class T>
  using Result = detail::Real<detail::Inexact<T>>;
};

}  // namespace ops
}  // namespace monofold
