#include "builtins.hpp"

#include <monofold/error.hpp>

#include "builtin_names.hpp"
#include "message.hpp"

namespace monofold {
namespace detail {
namespace builtins {
#define MONOFOLD_DECLARE(name) extern const Builtin name;
MONOFOLD_BUILTINS(MONOFOLD_DECLARE)
#undef MONOFOLD_DECLARE
}  // namespace builtins

namespace {

#define MONOFOLD_ADDRESS(name) &builtins::name,
constexpr const Builtin* kBuiltins[] = {MONOFOLD_BUILTINS(MONOFOLD_ADDRESS)};
#undef MONOFOLD_ADDRESS

const Builtin* find_builtin(std::string_view name) {
  for (const Builtin* builtin : kBuiltins) {
    if (name == builtin->name) return builtin;
  }
  std::string names;
  for (const Builtin* builtin : kBuiltins) names += join(names.empty() ? "" : ", ", builtin->name);
  throw ValueError(join("op must be one of ", names, "; got '", name, "'"));
}

}  // namespace
}  // namespace detail

Op::Op(std::string_view name) : builtin_(detail::find_builtin(name)) {}

const char* Op::name() const { return builtin_->name; }

}  // namespace monofold
