// How the arrays of a problem lie in memory, as far as it decides the width of loads.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/tilings.hpp>

#include <array>

namespace monofold::detail {

using Accesses = std::array<Access, kMaxInputs>;

// The largest power of two, up to a vector's size, that divides all of the numbers ORed together.
inline int common_alignment(int64_t bits) {
  bits |= kVectorBytes;
  return static_cast<int>(bits & -bits);
}

inline int64_t address_of(const Operand& array) { return reinterpret_cast<int64_t>(array.data); }

inline int64_t or_of(const int64_t* strides, int first, int end) {
  int64_t bits = 0;
  for (int axis = first; axis < end; ++axis) bits |= strides[axis];
  return bits;
}

inline Access row_access(const Problem& problem, int input) {
  const Layout& layout = problem.arrays.layout;
  const Operand& array = problem.arrays.operands[input];
  if (layout.folded.rank > 1) return Access::nested;
  if (array.folded_strides[0] != problem.element_size(input)) return Access::strided;
  const int64_t starts = address_of(array) | or_of(array.kept_strides, 0, layout.kept.rank);
  return common_alignment(starts) == kVectorBytes ? Access::aligned : Access::shifted;
}

}  // namespace monofold::detail
