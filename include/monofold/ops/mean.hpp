#pragma once

#include <monofold/ops/parts/rescued.hpp>
#include <monofold/ops/sum.hpp>

namespace monofold {
namespace detail {

template <class T>
struct Mean : Rescued<Mean<T>, Sum<T>> {
  using Part = RescuedSum<Real<T>>;
  using State = PartsAs<T, Part>;
  using Output = T;

  MONOFOLD_INLINE State identity() const { return {}; }
  MONOFOLD_INLINE State lift(T x) const { return from_plain(x); }
  MONOFOLD_INLINE State combine(State earlier, State later) const { return earlier + later; }

  MONOFOLD_INLINE T finish(State sum, int64_t count) const {
    return by_parts(sum, [&](Part part) {
      // A GPU converts to and from doubles slowly, and a float holds these counts.
      if (is_finite(part.plain) && count <= 1 << 24) [[likely]]
        return part.plain / static_cast<Real<T>>(static_cast<int>(count));
      return part.over(static_cast<double>(count));
    });
  }

  MONOFOLD_INLINE static bool is_in_range(T sum) { return is_finite(sum); }

  MONOFOLD_INLINE static State from_plain(T sum) {
    return by_parts(sum, [](Real<T> part) { return Part{part, part}; });
  }
};

}  // namespace detail

namespace ops {

struct mean : detail::BuiltinDefaults {
  static constexpr auto kNeutral = detail::Neutral::zero;
  static constexpr bool kTakesDtype = true;

  template <class T>
  using Operator = detail::Mean<detail::Computed<T>>;
  template <class T>
  using Result = detail::Inexact<T>;
};

}  // namespace ops
}  // namespace monofold
