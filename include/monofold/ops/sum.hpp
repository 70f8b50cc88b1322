#pragma once

#include <monofold/ops/parts/builtin.hpp>

namespace monofold {
namespace detail {

// T is float, double, complex, or an unsigned type, whose wrapping serves signed integers too.
template <class T>
struct Sum {
  using Input = T;
  using State = T;
  using Output = T;
  static constexpr bool kAnyOrder = !kIsInexact<T>;

  MONOFOLD_INLINE T identity() const { return T{}; }
  MONOFOLD_INLINE T lift(T x) const { return x; }
  MONOFOLD_INLINE T combine(T earlier, T later) const { return earlier + later; }
  MONOFOLD_INLINE T finish(T state) const { return state; }
};

// The type in which a sum of type T is folded. A sum of bools must not wrap to zero.
template <class T>
using Summed = If<kIsInexact<T>, If<kIsHalf<T>, float, T>,
                  If<sizeof(T) == 8 || kSame<T, bool>, uint64_t, uint32_t>>;

}  // namespace detail

namespace ops {

struct sum : detail::BuiltinDefaults {
  static constexpr bool kTakesInitial = true;
  static constexpr auto kNeutral = detail::Neutral::zero;
  static constexpr bool kTakesDtype = true;

  template <class T>
  using Operator = detail::Sum<detail::Summed<T>>;
  template <class T>
  using Result =
      detail::If<detail::kIsInexact<T>, T, detail::If<detail::kIsUnsigned<T>, uint64_t, int64_t>>;
};

}  // namespace ops
}  // namespace monofold
