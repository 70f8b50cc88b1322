// any and all.
#pragma once

#include <monofold/ops/parts/builtin.hpp>

namespace monofold::detail {

// The result is `Sought` if some element is.
template <bool Sought>
struct Logical {
  using Input = bool;
  using State = uint32_t;
  using Output = bool;
  static constexpr bool kAnyOrder = true;

  MONOFOLD_INLINE State identity() const { return 0; }
  MONOFOLD_INLINE State lift(bool x) const { return x == Sought ? 1 : 0; }
  MONOFOLD_INLINE State combine(State a, State b) const { return a | b; }
  MONOFOLD_INLINE bool finish(State found) const { return (found != 0) == Sought; }
};

template <bool Sought>
struct LogicalBuiltin : BuiltinDefaults {
  static constexpr auto kNeutral = Sought ? Neutral::zero : Neutral::one;
  template <class T>
  using Operator = Logical<Sought>;
  template <class T>
  using Result = bool;
};

}  // namespace monofold::detail
