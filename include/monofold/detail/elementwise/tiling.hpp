// How the elementwise kernel's blocks share the elements, which lie along the layout's kept axes.
#pragma once

#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

inline constexpr int kElementwiseThreads = 256;

// A packet is `width` neighbouring elements. A thread loads all of its packets before it stores
// any.
MONOFOLD_INLINE constexpr int packets_per_thread(int width) { return width > 1 ? 2 : 4; }

}  // namespace monofold::detail
