// All of an operator's code for the CPU.
#pragma once

#include <monofold/cpu/reduce.hpp>
#include <monofold/cpu/scan.hpp>

namespace monofold::detail::cpu {

struct Loops {
  const ReduceLoops* reduce = nullptr;
  const ScanLoops* scan = nullptr;
};

template <Operator Op>
inline constexpr Loops kLoopsOf = {&LoopsOf<Op>::kLoops, &ScanLoopsOf<Op>::kLoops};

}  // namespace monofold::detail::cpu
