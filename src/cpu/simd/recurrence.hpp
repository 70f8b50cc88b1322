// LinearRecurrence of ops/ as a vector operator (see sums.hpp).
#pragma once

#include "cpu/simd/sums.hpp"

namespace monofold::detail::cpu::simd {

template <class T>
struct LinearRecurrence : Plain<T, 2> {
  using Plain<T, 2>::Plain;
  using V = Vector<T>;
  using State = States<T, 2>;
  enum { kFactor, kTerm };
  static constexpr bool kHasTwoInputs = true;

  bool fears_subnormals = true;

  static State identity() { return {splat<T>(1), V{}}; }
  static State lift(V a, V b) { return {a, b}; }
  static V finish(const State& state) { return state[kTerm]; }

  static State combine(const State& earlier, const State& later) {
    return {carry(later[kFactor], earlier[kFactor], false),
            carry(later[kFactor], earlier[kTerm], false) + later[kTerm]};
  }

  // Long products of decays pass through the subnormal range, where Intel's multiplier takes 70
  // times as long. The bits of a magnitude are nearly its logarithm, which tells when that is near.
  template <int N>
    requires kSame<T, float>
  void take_in(const State& sibling, Array<State, N>& run) const {
    if (!fears_subnormals) {
      return for_each_index<N>([&]<int I>(Index<I>) { run[I] = combine(sibling, run[I]); });
    }
    constexpr uint32_t kMagnitude = highest<int32_t>();
    constexpr auto kOne = bit_cast<uint32_t>(1.0F);
    constexpr auto kTiny = bit_cast<uint32_t>(0x1p-100F);
    constexpr auto kLeastNormal = bit_cast<uint32_t>(0x1p-126F);
    BitsOf<V> least = splat(kMagnitude);  // of those that are not zero
    BitsOf<V> most{};
    for_each_index<N>([&]<int I>(Index<I>) {
      const BitsOf<V> magnitude = bits_of(run[I][kFactor]) & kMagnitude;
      least = less_or_second(least, magnitude - 1);
      most = greater_or_second(most, magnitude);
    });
    const BitsOf<V> own = bits_of(sibling[kFactor]) & kMagnitude;
    const auto may_be_subnormal =
        (own != 0) & (least + own < kOne + kLeastNormal) & (most + own > kOne - kTiny);

    const auto carry_terms = [&](bool in_double) {
      for_each_index<N>([&]<int I>(Index<I>) {
        run[I][kTerm] += carry(run[I][kFactor], sibling[kTerm], in_double);
      });
    };
    const auto carry_factors = [&](bool in_double) {
      for_each_index<N>([&]<int I>(Index<I>) {
        run[I][kFactor] = carry(run[I][kFactor], sibling[kFactor], in_double);
      });
    };
    true_lanes(least < kTiny) != 0 ? carry_terms(true) : carry_terms(false);
    true_lanes(may_be_subnormal) != 0 ? carry_factors(true) : carry_factors(false);
  }

 private:
  // In double the product of floats is exact, so it rounds to the same bits.
  static V carry(V factor, V x, bool in_double) {
    using Wide = Vector<double, kLanes<T> * sizeof(double)>;
    if (!in_double) return x == 0 ? x : factor * x;
    const Wide product = __builtin_convertvector(factor, Wide) * __builtin_convertvector(x, Wide);
    return x == 0 ? x : __builtin_convertvector(product, V);
  }
};

}  // namespace monofold::detail::cpu::simd
