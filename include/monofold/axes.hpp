// The axes that a reduction folds.
#pragma once

#include <monofold/view.hpp>

#include <optional>

namespace monofold {

struct AllAxes {};
inline constexpr AllAxes all_axes;

// One axis, several as in {0, 2}, or all_axes. Negative ones count from the end.
class Axes {
 public:
  Axes(AllAxes /*all*/) {}
  Axes(const Dims& axes) : axes_(axes) {}
  template <std::integral First, std::integral... Rest>
  Axes(First first, Rest... rest) : axes_(Dims{first, rest...}) {}

  // Null for all axes.
  const Dims* listed() const { return axes_ ? &*axes_ : nullptr; }

 private:
  std::optional<Dims> axes_;
};

}  // namespace monofold
