// What the norms of every order share.
#pragma once

#include <monofold/ops/parts/extreme.hpp>
#include <monofold/ops/sum.hpp>

namespace monofold::detail {

// Folds the magnitudes of elements of type T with an operator on real numbers.
template <class T, class Fold>
struct OfMagnitudes : Fold {
  using Input = T;

  MONOFOLD_INLINE Real<T> lift(T x) const { return magnitude(x); }
};

struct NormBuiltin : BuiltinDefaults {
  static constexpr bool kTakesDtype = true;

  template <class T>
  using Result = Real<Inexact<T>>;
};

struct NormCase : NormBuiltin {
  static constexpr const char* kCaseOf = "vector_norm";
};

}  // namespace monofold::detail
