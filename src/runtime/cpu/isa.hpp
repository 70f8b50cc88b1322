// The vector loops of the instruction set in use.
#pragma once

#include <monofold/detail/cpu/loops.hpp>

#include "simd/moves.hpp"
#include "simd/table.hpp"

namespace monofold::detail::cpu {

// The first call throws if MONOFOLD_CPU_ISA is bad. run_tasks makes one, so none in a task does.
const monofold_simd::Table& vector_loops();
const monofold_simd::Moves& moves();

Isa isa_in_use();

// Calls loop(), with all that it calls compiled for vectors and FMA if those are in use. It runs
// a copy, whose captures no store can alias.
template <class Loop>
void vectorized(const Loop& loop) {
#ifdef MONOFOLD_WIDE_VECTORS
  constexpr auto kCall = [](const Loop* given) { Loop{*given}(); };
  if (isa_in_use() != Isa::baseline) return ForAvx2::run<kCall, void>(&loop);
#endif
  loop();
}

// Null if the operator has only scalar loops.
const Lanes* lanes_of(const Loops& loops);

inline const monofold_simd::TypeLoops& vector_loops(DType dtype) {
  return vector_loops().types[static_cast<int>(dtype)];
}

inline const monofold_simd::OperatorLoops& vector_loops(const VectorForm& form) {
  return vector_loops(form.lanes).operators[static_cast<int>(form.fold)];
}

}  // namespace monofold::detail::cpu
