// What is fastest on this make of processor. None of it can change a result.
#pragma once

#include <cstdint>

namespace monofold::detail::cpu {

struct Habits {
  // Results of this size would not stay in the caches, and are written past them.
  int64_t uncached_bytes = 32 << 20;
  // Whether the gather instruction beats plain loads.
  bool gathers = false;
};

const Habits& processor_habits();

}  // namespace monofold::detail::cpu
