// For an operator that takes any order and no index.
#pragma once

#include <monofold/detail/plan/problem.hpp>

#include <span>

namespace monofold::detail::cpu {

// The problem with its folded axes as the first input has them in memory, and merged where they
// then can be.
inline Problem in_memory_order(const Problem& given) {
  const Extents& before = given.arrays.layout.folded;
  const int64_t* leading = given.arrays.operands[0].folded_strides;
  int order[kMaxAxes] = {};
  for (int i = 0; i < before.rank; ++i) {
    // A stride of 0 wraps around, and goes last.
    const auto distance = [&](int axis) {
      return static_cast<uint64_t>(std::abs(leading[axis]) - 1);
    };
    int place = i;
    for (; place > 0 && distance(order[place - 1]) > distance(i); --place)
      order[place] = order[place - 1];
    order[place] = i;
  }
  Problem problem = given;
  Extents& folded = problem.arrays.layout.folded;
  folded.rank = 0;
  for (const int axis : std::span(order, order + before.rank)) {
    const int next = folded.rank;
    bool continues = next > 0;
    for (int i = 0; i < problem.op.inputs; ++i) {
      Operand& array = problem.arrays.operands[i];
      const int64_t stride = given.arrays.operands[i].folded_strides[axis];
      if (leading[axis] < 0) array.data += (before.extents[axis] - 1) * stride;
      array.folded_strides[next] = leading[axis] < 0 ? -stride : stride;
      continues = continues && array.folded_strides[next] ==
                                   array.folded_strides[next - 1] * folded.extents[next - 1];
    }
    if (continues) {
      folded.extents[next - 1] *= before.extents[axis];
    } else {
      folded.extents[folded.rank++] = before.extents[axis];
    }
  }
  return problem;
}

}  // namespace monofold::detail::cpu
