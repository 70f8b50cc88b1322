// What the plan of a sample tells its kernel.
#pragma once

#include <monofold/detail/plan/tilings.hpp>
#include <monofold/detail/sample/masses.hpp>

namespace monofold::detail {

inline constexpr int kMostSampleWarps = 16;
inline constexpr int kSampleStaticBytes = 30 << 10;

// Each warp has a range of consecutive elements.
struct SampleTiling {
  int parts;  // blocks in a row's cluster
  int warp_length;
  int listed;  // the room in a warp's list
  int index_bytes;
  SampleOptionSources options;
};

}  // namespace monofold::detail
