#pragma once

#include <monofold/ops/parts/builtin.hpp>
#include <monofold/ops/parts/ranking.hpp>

namespace monofold::detail {

// The largest or smallest element. +0 counts as larger than -0, so that order cannot matter.
template <class T, Prefer Direction, Nans Place = Nans::first>
struct Extreme {
  using Input = T;
  using State = Compared<T>;
  using Output = T;
  using Rank = Ranking<State, Direction, Place>;
  static constexpr bool kAnyOrder = true;

  MONOFOLD_INLINE State identity() const { return Ranking<T, Direction, Place>::worst(); }
  MONOFOLD_INLINE State lift(T x) const { return x; }

  MONOFOLD_INLINE State combine(State a, State b) const {
    if constexpr (kIsFloat<T> && !kBetterOrdersZeros) {
      const auto a_bits = bit_cast<Bits<T>>(a);
      const auto b_bits = bit_cast<Bits<T>>(b);
      if (a == b) return bit_cast<T>(Rank::kLargest ? a_bits & b_bits : a_bits | b_bits);
    }
    return Rank::better(a, b);
  }

  MONOFOLD_INLINE T finish(State state) const { return static_cast<T>(state); }

 private:
  // The GPU's own instructions do.
#if __CUDA_ARCH__ >= 800
  static constexpr bool kBetterOrdersZeros = kSame<T, float>;
#else
  static constexpr bool kBetterOrdersZeros = false;
#endif
};

template <Prefer Direction>
struct ExtremeBuiltin : RealBuiltinDefaults {
  static constexpr bool kTakesInitial = true;
  static constexpr auto kNeutral =
      Direction == Prefer::largest ? Neutral::lowest : Neutral::highest;
  static constexpr int kMinLength = 1;

  template <class T>
  using Operator = Extreme<If<kIsHalf<T>, float, If<kSame<T, bool>, uint8_t, T>>, Direction>;
  template <class T>
  using Result = T;
};

template <Prefer Direction>
struct NanExtremeBuiltin : ExtremeBuiltin<Direction> {
  static constexpr auto kNeutral = Neutral::nan;
  template <class T>
  static constexpr bool kTakes = kIsFloat<T>;
  static constexpr const char* kFallback = Direction == Prefer::largest ? "max" : "min";

  template <class T>
  using Operator = Extreme<Compared<T>, Direction, Nans::skipped>;
};

}  // namespace monofold::detail
