// A built-in operator as a run-time value.
#pragma once

#include <string_view>

namespace monofold {
namespace detail {
struct Builtin;
}

class Op {
 public:
  // Throws ValueError if no operator has this name.
  Op(std::string_view name);
  Op(const char* name) : Op(std::string_view(name)) {}

  const char* name() const;

 private:
  friend struct detail::Builtin;

  const detail::Builtin* builtin_;
};

}  // namespace monofold
