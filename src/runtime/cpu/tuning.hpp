// What is fastest on this make of processor. None of it can change a result.
#pragma once

#include <cstdint>

namespace monofold::detail::cpu {

struct CpuTuning {
  // Results of this size would not stay in the caches, and are written past them.
  int64_t uncached_bytes = 32 << 20;
  // Whether the gather instruction beats plain loads.
  bool gathers = false;
  // Most cores read a few interleaved pages a fifth faster than one page after the other. On Zen 5,
  // interleaving makes a fold a third slower.
  bool folds_straight_ahead = false;
};

// The tuning can override those that choose a loop, so that tests reach them all on any processor.
CpuTuning cpu_tuning();

}  // namespace monofold::detail::cpu
