// The built-in operators as run-time values: what each one gives for each element type, and its
// CPU code.
#pragma once

#include <monofold/op.hpp>
#include <monofold/plan/problem.hpp>

#include <algorithm>
#include <array>
#include <optional>

namespace monofold::detail {

// A built-in operator on elements of one type.
struct TypedBuiltin {
  OperatorFacts facts;
  std::array<DType, kMaxOutputs> results;
  void (*cpu_reduce)(const Problem& problem);
  void (*cpu_scan)(const Problem& problem, void* carry);
};

struct Builtin {
  const char* name;
  int min_length;
  bool takes_dtype;
  const char* const* output_names;
  std::array<TypedBuiltin, kDTypeCount> by_type;

  static const Builtin& of(Op op) { return *op.builtin_; }

  const TypedBuiltin& on(DType dtype) const { return by_type[static_cast<std::size_t>(dtype)]; }
  int output_count() const { return by_type[0].facts.outputs; }

  // Whether any result varies smoothly with the elements, as an index does not.
  bool has_gradient() const {
    const auto& results = on(DType::float32).results;
    return std::ranges::find(results, DType::float32) != results.end();
  }

  // `chosen` is the caller's choice of type, if there is one.
  DType result_type(int output, DType input, std::optional<DType> chosen) const {
    return takes_dtype && chosen ? *chosen : on(input).results[static_cast<std::size_t>(output)];
  }
};

}  // namespace monofold::detail
