// All of an operator's code for the CPU.
#pragma once

#include <monofold/detail/cpu/reduce.hpp>
#include <monofold/detail/cpu/scan.hpp>
#include <monofold/detail/cpu/segments.hpp>

namespace monofold::detail::cpu {

struct Loops {
  const ReduceLoops* reduce = nullptr;
  const ScanLoops* scan = nullptr;
  const SegmentLoops* segments = nullptr;
};

template <Operator Op>
inline constexpr Loops kLoopsOf = {&LoopsOf<Op>::kLoops, &ScanLoopsOf<Op>::kLoops,
                                   &SegmentLoopsOf<Op>::kLoops};

}  // namespace monofold::detail::cpu
