// Compiles a built-in operator for the CPU, for every element type.
#pragma once

#include <monofold/cpu/reduce.hpp>
#include <monofold/cpu/scan.hpp>

#include "builtins.hpp"

namespace monofold::detail {

template <class Named, class T>
constexpr TypedBuiltin describe_typed() {
  using Fold = typename Named::template Operator<T>;
  using Result = typename Named::template Result<T>;
  TypedBuiltin typed{kFactsOf<Fold>, {}, &cpu::reduce<Fold>, &cpu::scan<Fold>};
  for_each_index<kFieldCount<Result>>(
      [&]<int I>(Index<I>) { typed.results[I] = dtype_of<Field<I, Result>>; });
  return typed;
}

template <class Named>
constexpr Builtin describe(const char* name) {
  Builtin builtin{name, Named::kMinLength, Named::kTakesDtype, Named::kOutputNames, {}};
  for_each_index<kDTypeCount>([&]<int I>(Index<I>) {
    builtin.by_type[I] = describe_typed<Named, Field<I, ElementTypes>>();
  });
  return builtin;
}

}  // namespace monofold::detail
