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

  // With its parameter: ddof for "var" and "std", and ord for "vector_norm".
  Op(std::string_view name, double parameter);

  const char* name() const;
  double parameter() const { return parameter_; }

 private:
  friend struct detail::Builtin;

  Op(const detail::Builtin& adopted, const void* members) : builtin_(&adopted), members_(members) {}

  const detail::Builtin* builtin_;
  double parameter_ = 0;
  const void* members_ = nullptr;  // of a user's operator
  bool casts_to_output_ = false;   // see Builtin::casting
};

}  // namespace monofold
