// An operator that the library was not built with, ready for arrays of certain types.
#pragma once

#include <monofold/core/description.hpp>
#include <monofold/detail/cpu/loops.hpp>
#include <monofold/detail/plan/precompiled.hpp>
#include <monofold/op.hpp>

#include <optional>

namespace monofold::detail {

// All that it points to lives as long as the process. A call may use only the code that it has.
struct UserOperator {
  const char* name;
  Description description;
  // Of the input arrays, and then of the outputs.
  std::array<DType, kMaxOperands> stored;
  // What the inputs' elements are cast to, before they become the operator's own types.
  std::optional<DType> cast = std::nullopt;

  const cpu::Loops* cpu = nullptr;
  // For the GPU, either text for NVRTC or kernels.
  const char* definition = nullptr;
  const char* type = nullptr;
  PrecompiledKernels kernels = {};
};

// Gives it a place beside the built-in operators, for as long as the process lives. Throws
// TypeError if an input's type is of a higher kind than the operator takes, such as a float for an
// integer.
const Builtin& adopt(const UserOperator& user);

// `members` are the operator's bytes, which must outlive the result.
Op make_op(const Builtin& adopted, const void* members);

}  // namespace monofold::detail
