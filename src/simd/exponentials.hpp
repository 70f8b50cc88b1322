// LogSumExp of ops/ as a vector operator (see sums.hpp), and the formulas of core/math.hpp in it.
#pragma once

#include <monofold/core/math.hpp>

#include "simd/sums.hpp"

namespace monofold::detail::cpu::simd {

// A vector that MathOf's polynomials take as a number.
template <class T>
struct Argument {
  Vector<T> lanes;

  Argument(Vector<T> v) : lanes(v) {}
  Argument(T x) : lanes(splat(x)) {}
  friend Argument fma(Argument a, Argument b, Argument c) {
    return fused_multiply_add(a.lanes, b.lanes, c.lanes);
  }
};

template <class T>
struct Math {
  using V = Vector<T>;
  using Of = MathOf<T>;

  struct ExpParts {
    V fraction;
    BitsOf<V> exponent_bits;
  };

  // The quick exp_parts of minus the gap's magnitude, which is at most the limit.
  template <int Offset>
  static ExpParts decay(V gap, T limit) {
    constexpr Bits<T> kSign = ~(~Bits<T>{0} >> 1);
    constexpr T kRounder = static_cast<T>(uint64_t{3} << (Of::kFractionBits - 1)) + Offset;
    const V x = greater_or_second(bit_cast<V>(bits_of(gap) | kSign), splat(-limit));
    const V rounded = fused_multiply_add(x, splat(Of::kLog2E), splat(kRounder));
    const V k = rounded - kRounder;
    const V r = fused_multiply_add(k, splat(-Of::kLn2), x);
    const BitsOf<V> exponent_bits = bits_of(rounded) << Of::kFractionBits;
    if constexpr (kSame<T, float>) {
      return {Of::quick_exp_near_zero(Argument<T>(r)).lanes, exponent_bits};
    } else {
      const Argument<T> nearer = fused_multiply_add(k, splat(-Of::kLn2Rest), r);
      return {Of::exp_near_zero(nearer).lanes, exponent_bits};
    }
  }

  // For x >= 0.
  static V log1p_in_range(V x) {
    constexpr auto kOne = bit_cast<Bits<T>>(T{1});
    constexpr auto kInteger = static_cast<T>(uint64_t{1} << Of::kFractionBits);
    const BitsOf<V> k = (bits_of(1 + x) - bit_cast<Bits<T>>(T{2} / 3)) >> Of::kFractionBits;
    const V scale = bit_cast<V>(kOne - (k << Of::kFractionBits));
    const V f = fused_multiply_add(x, scale, scale - 1);
    const V of_fraction = fused_multiply_add(f * f, Of::log_tail(Argument<T>(f)).lanes, f);
    const V exponent = bit_cast<V>(k | bit_cast<Bits<T>>(kInteger)) - kInteger;
    return fused_multiply_add(exponent, splat(Of::kLn2), of_fraction);
  }
};

template <class T>
struct LogSumExp : Plain<T, 2> {
  using Plain<T, 2>::Plain;
  using V = Vector<T>;
  using State = States<T, 2>;
  using Stored = Array<T, 2>;
  enum { kLargest, kRest };

  static V padding() { return splat(lowest<T>()); }
  static State identity() { return lift(padding()); }
  static State lift(V x) { return {x, V{}}; }

  static State combine(const State& earlier, const State& later) {
    const V a = earlier[kLargest];
    const V b = later[kLargest];
    const auto weight = Math<T>::template decay<MathOf<T>::kBias>(a - b, kVanishingGap<T>);
    const V leading = a >= b ? earlier[kRest] : later[kRest];
    const V trailing = a >= b ? later[kRest] : earlier[kRest];
    return {with_nans_of(a, greater_or_second(a, b)),
            fused_multiply_add(fused_multiply_add(weight.fraction, trailing, weight.fraction),
                               bit_cast<V>(weight.exponent_bits), leading)};
  }

  static V finish(const State& state) {
    return state[kLargest] - (0 - Math<T>::log1p_in_range(state[kRest]));
  }

  // The scalar operator calls a function for each fma.
  [[gnu::flatten]] static void combine_stored(void* earlier, const void* later, int count,
                                              bool /*smallest*/) {
    for (int i = 0; i < count; i += kLanes<T>) {
      Stored* own = static_cast<Stored*>(earlier) + i;
      const State next = LogSumExp::load(static_cast<const Stored*>(later) + i, kLanes<T>);
      store_states(own, kLanes<T>, combine(LogSumExp::load(own, kLanes<T>), next));
    }
  }

  [[gnu::flatten]] static void finish_stored(const void* states, int count, void* results) {
    for (int i = 0; i < count; i += kLanes<T>) {
      const int lanes = min(kLanes<T>, count - i);
      store_first(static_cast<T*>(results) + i, lanes,
                  finish(LogSumExp::load(static_cast<const Stored*>(states) + i, lanes)));
    }
  }
};

}  // namespace monofold::detail::cpu::simd
