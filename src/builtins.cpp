#include "builtins.hpp"

#include <monofold/cpu/reduce.hpp>
#include <monofold/cpu/scan.hpp>
#include <monofold/error.hpp>
#include <monofold/ops/all.hpp>

#include "message.hpp"

namespace monofold {
namespace detail {
namespace {

template <class Named, class T>
constexpr TypedBuiltin describe_typed() {
  using Fold = typename Named::template Operator<T>;
  using Result = typename Named::template Result<T>;
  TypedBuiltin typed{kFactsOf<Fold>, {}, &cpu::reduce<Fold>, nullptr};
  if constexpr (Named::kScans) typed.cpu_scan = &cpu::scan<Fold>;
  for_each_index<kFieldCount<Result>>(
      [&]<int I>(Index<I>) { typed.results[I] = dtype_of<Field<I, Result>>; });
  return typed;
}

template <class Named, class... Types>
constexpr Builtin describe(const Tuple<Types...>* /*types*/) {
  return {Named::kName,
          Named::kMinLength,
          Named::kTakesDtype,
          Named::kOutputNames,
          {describe_typed<Named, Types>()...}};
}

template <class... Named>
constexpr auto describe_all(const Tuple<Named...>* /*list*/) {
  return std::array{describe<Named>(static_cast<ElementTypes*>(nullptr))...};
}

constexpr auto kBuiltins = describe_all(static_cast<BuiltinList*>(nullptr));

const Builtin* find_builtin(std::string_view name) {
  for (const Builtin& builtin : kBuiltins) {
    if (name == builtin.name) return &builtin;
  }
  std::string names;
  for (const Builtin& builtin : kBuiltins) names += join(names.empty() ? "" : ", ", builtin.name);
  throw ValueError(join("op must be one of ", names, "; got '", name, "'"));
}

}  // namespace
}  // namespace detail

Op::Op(std::string_view name) : builtin_(detail::find_builtin(name)) {}

const char* Op::name() const { return builtin_->name; }

}  // namespace monofold
