// Compiles a built-in operator for the CPU, for every element type.
#pragma once

#include <monofold/detail/cpu/loops.hpp>

#include "core/builtins.hpp"

namespace monofold::detail {

#ifdef MONOFOLD_WIDE_VECTORS
inline constexpr cpu::Targets kBuiltinTargets = cpu::Targets::all;
#else
inline constexpr cpu::Targets kBuiltinTargets = cpu::Targets::baseline;
#endif

template <class Named, class T>
constexpr TypedBuiltin describe_typed() {
  using Fold = typename Named::template Operator<T>;
  using Result = typename Named::template Result<T>;
  static_assert(kFactsOf<Fold>.inputs == std::ssize(Named::kInputNames) &&
                kFactsOf<Fold>.outputs == std::ssize(Named::kOutputNames));
  TypedBuiltin typed{kFactsOf<Fold>, {}, &cpu::kLoopsOf<Fold, kBuiltinTargets>};
  for_each_index<kFieldCount<Result>>(
      [&]<int I>(Index<I>) { typed.results[I] = dtype_of<Field<I, Result>>; });
  return typed;
}

template <class Named>
constexpr Builtin describe(const char* name) {
  Builtin builtin{name,
                  Named::kFallback,
                  Named::kMinLength,
                  Named::kTakesDtype,
                  Named::kKeepsElementsWide,
                  Named::kGivesIndex,
                  Named::kTakesInitial,
                  Named::kNeutral,
                  Named::kWhenMasked,
                  Named::kInputNames,
                  Named::kOutputNames,
                  Named::kParameter,
                  Named::kDefault,
                  Named::kCaseOf,
                  Named::kCase,
                  {}};
  for_each_index<kDTypeCount>([&]<int I>(Index<I>) {
    using T = Field<I, ElementTypes>;
    if constexpr (Named::template kTakes<T>) builtin.by_type[I] = describe_typed<Named, T>();
  });
  return builtin;
}

}  // namespace monofold::detail
