// How the arrays of a problem lie in memory, as far as it decides the width of loads.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/tilings.hpp>

#include <algorithm>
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

// Whether the memory of some output reaches into that of some input.
inline bool writes_among_inputs(const Problem& problem) {
  const Operand* arrays = problem.arrays.operands;
  for (int out = problem.op.inputs; out < problem.operand_count(); ++out) {
    for (int in = 0; in < problem.op.inputs; ++in) {
      if (arrays[in].lowest < arrays[out].end && arrays[out].lowest < arrays[in].end) return true;
    }
  }
  return false;
}

// For a call with a result for each element. Where input and output would take the sequences in
// different orders, the output's counts, since scattered stores cost more than scattered loads.
inline void order_by_output(Problem& problem) {
  constexpr int kLeastExtent = 8;
  Extents& kept = problem.arrays.layout.kept;
  const int size = problem.element_size(problem.op.inputs);
  for (int axis = 1; axis < kept.rank; ++axis) {
    if (problem.arrays.operands[problem.op.inputs].kept_strides[axis] != size ||
        kept.extents[axis] < kLeastExtent) {
      continue;
    }
    const auto to_front = [&](int64_t* list) { std::rotate(list, list + axis, list + axis + 1); };
    to_front(kept.extents);
    for (Operand& array : problem.arrays.operands) to_front(array.kept_strides);
    return;
  }
}

}  // namespace monofold::detail
