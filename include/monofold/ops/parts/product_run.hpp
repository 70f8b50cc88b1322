// A run of a product in plain doubles, with one exponent for all its siblings. It knows when it has
// the bits that an exponent for each number gives. See core/plain_runs.hpp.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/plain_runs.hpp>
#include <monofold/ops/parts/scaled.hpp>

namespace monofold::detail {

// A factor of type T, or a product of some that is known to stay in range.
template <class T>
using PlainFactor = PartsAs<T, Doubled<Real<T>>>;

// Whether no product of neighbours among these N factors leaves the normal doubles, even when the
// fractions of their siblings have been taken in.
template <class T, int N>
MONOFOLD_INLINE bool stay_in_range(const Array<PlainFactor<T>, N>& factors) {
  bool all = true;
  if constexpr (kSame<T, float>) {
    // Any four floats do, and the tree has their product anyway.
    constexpr int kFours = (N + 3) / 4;
    const auto at = [&](int i) { return i < N ? factors[i] : 1.0; };
    MONOFOLD_UNROLL
    for (int i = 0; i < N; i += 4) {
      all &= is_moderate<500 / kFours>(absolute((at(i) * at(i + 1)) * (at(i + 2) * at(i + 3))));
    }
  } else {
    // Parts may cancel, but only down to the product of the factors' last places.
    constexpr int kWithCancellation = kSame<T, Complex<float>> ? 900 / N - 24 : 0;
    constexpr int kBits = min(max((kIsComplex<T> ? 256 : 600) / N, kWithCancellation), 120);
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) {
      all &= all_parts(factors[i], [](auto part) { return is_moderate<kBits>(head_size(part)); });
    }
  }
  return all;
}

// Takes the exponents off a run's siblings, and puts their sum on its results.
template <class T>
class ProductSiblings {
 public:
  MONOFOLD_EITHER_SIDE
  template <class TakeIn>
  MONOFOLD_INLINE void pass(const PartsAs<T, Scaled<Doubled<Real<T>>>>& sibling,
                            const TakeIn& take_in) {
    const auto factor = with_one_exponent(sibling);
    // Real zeros, infinities and NaN multiply as they would with exponents.
    if constexpr (kIsComplex<T>) flaws_ |= factor.flaws;
    exponent_ += factor.exponent;
    take_in(factor.fraction);
  }

  template <class Run>
  MONOFOLD_INLINE bool suit(const Run& /*run*/) const {
    return (flaws_ >> kTopExponentBit & 1) == 0;
  }

  // The first step is exact, unless the result is zero or infinite anyway.
  template <class Run>
  MONOFOLD_INLINE T result(const Run& run, int i) const {
    const auto exponent = static_cast<int>(clamp<int64_t>(exponent_, -2000, 2000));
    return by_parts(rounded(run.maps[i]), [&](double part) {
      return static_cast<Real<T>>(part * power_of_two<double>(exponent / 2) *
                                  power_of_two<double>(exponent - exponent / 2));
    });
  }

 private:
  int64_t exponent_ = 0;
  int64_t flaws_ = 0;
};

template <class T, int N>
struct ProductRun {
  using Map = PlainFactor<T>;
  using Siblings = ProductSiblings<T>;

  Array<Map, N> maps;

  // Before they are scanned.
  MONOFOLD_INLINE bool is_in_bounds() const { return stay_in_range<T>(maps); }

  MONOFOLD_INLINE static Map identity() { return exactly<Map>(1); }

  template <int First = 0, int Count = N>
  MONOFOLD_INLINE void scan() {
    if constexpr (Count > 1) {
      constexpr int kLeft = floor_pow2(Count - 1);
      scan<First, kLeft>();
      scan<First + kLeft, Count - kLeft>();
      MONOFOLD_UNROLL
      for (int i = First + kLeft; i < First + Count; ++i)
        maps[i] = maps[First + kLeft - 1] * maps[i];
    }
  }

  MONOFOLD_INLINE void make_exclusive() {
    for_each_index<N - 1>([&]<int I>(Index<I>) { maps[N - 1 - I] = maps[N - 2 - I]; });
    maps[0] = identity();
    starts_empty = true;
  }

  // A product with a complex 1 would change the signs of zeros.
  MONOFOLD_INLINE void take_in(const Map& earlier) {
    maps[0] = starts_empty ? earlier : earlier * maps[0];
    starts_empty = false;
    MONOFOLD_UNROLL
    for (int i = 1; i < N; ++i) maps[i] = earlier * maps[i];
  }

  bool starts_empty = false;
};

}  // namespace monofold::detail
