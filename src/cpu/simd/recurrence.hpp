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

  static State identity() { return {splat<T>(1), V{}}; }
  static State lift(V a, V b) { return {a, b}; }
  static V finish(const State& state) { return state[kTerm]; }

  static State combine(const State& earlier, const State& later) {
    return compose(earlier, later, [](V a, V b) { return a * b; });
  }

  // Long products of decays pass through the subnormal range, where Intel's multiplier takes 70
  // times as long. In double the product is exact, so it rounds to the same float, and is quick.
  template <int N>
    requires kSame<T, float>
  static void take_in(const State& sibling, Array<State, N>& run) {
    constexpr auto kLeastSafe = bit_cast<uint32_t>(0x1p-63F);
    // Zeros wrap around, and so count as large.
    const auto magnitude = [](V x) { return (bits_of(x) << 1) - 1; };
    BitsOf<V> least = magnitude(sibling[kFactor]);
    for_each_index<N>(
        [&]<int I>(Index<I>) { least = less_or_second(least, magnitude(run[I][kFactor])); });
    if (true_lanes(least < 2 * kLeastSafe) == 0) {
      for_each_index<N>([&]<int I>(Index<I>) { run[I] = combine(sibling, run[I]); });
      return;
    }
    for_each_index<N>([&]<int I>(Index<I>) {
      run[I] = compose(sibling, run[I], [](V a, V b) {
        using Wide = Vector<double, 2 * kBytes>;
        return __builtin_convertvector(
            __builtin_convertvector(a, Wide) * __builtin_convertvector(b, Wide), V);
      });
    });
  }

 private:
  template <class Times>
  static State compose(const State& earlier, const State& later, const Times& times) {
    const auto carry = [&](V x) { return x == 0 ? x : times(later[kFactor], x); };
    return {carry(earlier[kFactor]), carry(earlier[kTerm]) + later[kTerm]};
  }
};

}  // namespace monofold::detail::cpu::simd
