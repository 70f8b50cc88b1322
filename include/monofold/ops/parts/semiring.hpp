// What a sparse product multiplies by, and folds the products of a row with.
#pragma once

#include <monofold/ops/parts/extreme.hpp>
#include <monofold/ops/sum.hpp>

namespace monofold::detail {

template <class T>
struct PlusTimes : Sum<T> {
  MONOFOLD_INLINE static T times(T value, T x) { return value * x; }
};

template <class T>
struct MinPlus : Extreme<T, Prefer::smallest> {
  MONOFOLD_INLINE static T times(T value, T x) { return value + x; }
};

template <class T>
struct MaxTimes : Extreme<T, Prefer::largest> {
  MONOFOLD_INLINE static T times(T value, T x) { return value * x; }
};

}  // namespace monofold::detail
