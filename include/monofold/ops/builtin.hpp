// A built-in operator is a struct in monofold::ops, named as users name it, that tells for each
// element type T which operator folds it and what types come out:
//
//   static constexpr const char* kName;
//   template <class T> using Operator = ...;
//   template <class T> using Result = ...;     // a type, or a Tuple of types
#pragma once

#include <monofold/core/numbers.hpp>
#include <monofold/ops/operator.hpp>

namespace monofold::detail {

// What a built-in operator says unless it says otherwise.
struct BuiltinDefaults {
  // A shorter axis is an error.
  static constexpr int kMinLength = 0;
  // Whether the caller may choose the result's type, to which the elements are then cast.
  static constexpr bool kTakesDtype = false;
  // Whether it is compiled for scans too.
  static constexpr bool kScans = false;
  // Used in messages.
  static constexpr const char* kOutputNames[] = {"out"};
};

}  // namespace monofold::detail
