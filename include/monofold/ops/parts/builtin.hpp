// A built-in operator is a header in ops/, which the build finds by itself. It defines a struct in
// monofold::ops, named as the file is, that tells for each element type T which operator folds it
// and what types come out:
//
//   template <class T> using Operator = ...;
//   template <class T> using Result = ...;     // a type, or a Tuple of types
#pragma once

#include <monofold/core/numbers.hpp>
#include <monofold/core/operator.hpp>

namespace monofold::detail {

// What a built-in operator says unless it says otherwise.
struct BuiltinDefaults {
  // A shorter axis is an error.
  static constexpr int kMinLength = 0;
  // Whether the caller may choose the result's type, to which the elements are then cast.
  static constexpr bool kTakesDtype = false;
  // Used in messages.
  static constexpr const char* kOutputNames[] = {"out"};
};

}  // namespace monofold::detail
