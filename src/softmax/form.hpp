// Which of the two softmaxes a call wants, and the problem of folding its sequences first.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/view.hpp>

#include <optional>
#include <string_view>

namespace monofold::detail {

enum class SoftmaxForm { plain, log };

// For the functions of real elements whose results are floats. `name` is the input's.
void check_floating_result(std::string_view name, DType x, DType out);
DType floating_result(std::string_view name, DType x, std::optional<DType> chosen);

inline DType working_type(DType result) {
  return result == DType::float64 ? DType::float64 : DType::float32;
}

// The reduction by Unfinished<LogSumExp> that leaves each sequence's state in an array.
inline Problem problem_of_states(Problem problem, void* states) {
  const Extents& kept = problem.arrays.layout.kept;
  const int field_bytes = problem.op.state_bytes / 2;
  problem.op.outputs = 2;
  for (int field = 0; field < 2; ++field) {
    problem.stored[1 + field] = field_bytes == sizeof(float) ? DType::float32 : DType::float64;
    Operand& array = problem.arrays.operands[1 + field] = {};
    array.data = static_cast<char*>(states) + field * field_bytes;
    int64_t stride = problem.op.state_bytes;
    for (int axis = 0; axis < kept.rank; ++axis) {
      array.kept_strides[axis] = stride;
      stride *= kept.extents[axis];
    }
    array.lowest = array.data;
    array.end = static_cast<char*>(states) + stride;
  }
  return problem;
}

}  // namespace monofold::detail
