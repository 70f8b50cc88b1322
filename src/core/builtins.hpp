// The built-in operators as run-time values: what each one gives for each element type, and its
// CPU code.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/op.hpp>
#include <monofold/ops/parts/builtin.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

namespace monofold::detail {

namespace cpu {
struct Loops;
}  // namespace cpu

// A built-in operator on elements of one type. All zeros if it does not take the type.
struct TypedBuiltin {
  OperatorFacts facts;
  std::array<DType, kMaxOutputs> results;
  const cpu::Loops* cpu;
};

struct UserOperator;

// See ops/parts/builtin.hpp. A user's operator becomes one too, which is the same on every type.
struct Builtin {
  const char* name;
  const char* fallback;
  int min_length;
  bool takes_dtype;
  bool keeps_elements_wide;
  bool gives_index;
  bool takes_initial;
  Neutral neutral;
  const char* when_masked;
  std::span<const char* const> input_names;
  std::span<const char* const> output_names;
  const char* parameter;
  double default_parameter;
  const char* case_of;
  double case_parameter;
  std::array<TypedBuiltin, kDTypeCount> by_type;
  const UserOperator* user = nullptr;

  Op with_members(const void* members) const { return {*this, members}; }
  // The bytes of the operator's data members.
  static std::span<const std::byte> members_of(const Op& op);

  static const Builtin& of(Op op) { return *op.builtin_; }
  // The operator that stands in for `op` when its parameter has this value.
  static Op case_of_op(Op op, double parameter);

  // The operator of a caller who chooses the type by a `dtype`, which always casts the elements.
  static Op casting(Op op) {
    op.casts_to_output_ = true;
    return op;
  }
  static bool casts_to_output(Op op) { return op.casts_to_output_ || !of(op).keeps_elements_wide; }

  const TypedBuiltin& on(DType dtype) const { return by_type[static_cast<std::size_t>(dtype)]; }
  bool takes(DType dtype) const { return on(dtype).facts.inputs != 0; }
  const char* public_name() const { return case_of != nullptr ? case_of : name; }
  // The name of the parameter that the operator has in public, or null.
  const char* public_parameter() const;
  int input_count() const { return static_cast<int>(input_names.size()); }
  int output_count() const { return static_cast<int>(output_names.size()); }
  // An index is int64, but an output of int32 is taken too where every index fits.
  bool is_index(int output) const { return gives_index && output == 0; }

  // Whether any result varies smoothly with the elements, as an index does not.
  bool has_gradient() const {
    return std::ranges::any_of(on(DType::float32).results,
                               [](DType dtype) { return is_float(dtype) || is_complex(dtype); });
  }
};

std::span<const Builtin* const> all_builtins();

// For messages: "x" or "out" if there is one array, and else "x[0]" and so on.
std::span<const char* const> numbered_inputs(int count);
std::span<const char* const> numbered_outputs(int count);

// What folds elements of some type for an operator, and the types involved.
class Binding {
 public:
  Binding() = default;
  // `chosen` is the caller's choice of result type, which counts only if the operator allows one.
  // Throws TypeError if it does not take these types.
  Binding(const Builtin& asked, DType elements, std::optional<DType> chosen,
          bool may_narrow = true);

  // The one asked for, or its fallback.
  const Builtin& builtin() const { return *builtin_; }
  const TypedBuiltin& typed() const { return builtin_->on(cast_); }
  // What the elements are cast to.
  DType cast() const { return cast_; }
  // False if each array's elements go straight to the operator's own types instead.
  bool casts() const;
  DType result(int output) const;

 private:
  const Builtin* builtin_ = nullptr;
  DType cast_{};
  std::optional<DType> chosen_;
};

}  // namespace monofold::detail
