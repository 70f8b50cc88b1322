// A built-in operator is a header in ops/, which the build finds by itself. It defines a struct in
// monofold::ops, named as the file is, that tells for each element type T which operator folds it
// and what types come out:
//
//   template <class T> using Operator = ...;
//   template <class T> using Result = ...;     // a type, or a Tuple of types
#pragma once

#include <monofold/core/complex.hpp>
#include <monofold/core/operator.hpp>

namespace monofold::detail {

// An element that changes no bit of a state, and so can take the place of one that is masked.
enum class Neutral {
  none,
  zero,
  one,
  lowest,
  highest,
  nan,
  only_nan,  // for a stand-in that skips NaN: one that is present becomes infinity
};

// What a built-in operator says unless it says otherwise.
struct BuiltinDefaults {
  // The element types that it folds. Operator<T> and Result<T> need exist for no others.
  template <class T>
  static constexpr bool kTakes = true;
  // The built-in operator that folds the other types in its place. Without one, they are an error.
  static constexpr const char* kFallback = nullptr;
  // A shorter axis is an error.
  static constexpr int kMinLength = 0;
  // Whether the caller may choose the result's type, to which the elements are then cast.
  static constexpr bool kTakesDtype = false;
  // Whether an output that is narrower than the elements rounds only the result.
  static constexpr bool kKeepsElementsWide = false;
  // Whether the first output is a position along the axis, which the caller may take as int32.
  static constexpr bool kGivesIndex = false;
  // For reductions with `initial` and `where`. The second only makes them quicker, and so does the
  // third: an operator that gives this one's bits if the masked elements are NaN.
  static constexpr bool kTakesInitial = false;
  static constexpr Neutral kNeutral = Neutral::none;
  static constexpr const char* kWhenMasked = nullptr;

  // One for each array. Used in messages.
  static constexpr const char* kInputNames[] = {"x"};
  static constexpr const char* kOutputNames[] = {"out"};

  // The name of its run-time parameter, if it has one: the Operator's only data member, a double.
  static constexpr const char* kParameter = nullptr;
  static constexpr double kDefault = 0;
  // Some values of a parameter have formulas, and so files, of their own. Such a file names the
  // operator that it stands in for, and the value.
  static constexpr const char* kCaseOf = nullptr;
  static constexpr double kCase = 0;
};

// For operators that compare elements.
struct RealBuiltinDefaults : BuiltinDefaults {
  template <class T>
  static constexpr bool kTakes = !kIsComplex<T>;
};

// The type of a mean of elements of type T, and the type in which it is computed.
template <class T>
using Inexact = If<kIsInexact<T>, T, double>;
template <class T>
using Computed = If<kIsHalf<T>, float, Inexact<T>>;

}  // namespace monofold::detail
