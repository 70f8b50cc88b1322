// Loops in which each result has one element or state.
#pragma once

#include <monofold/core/convert.hpp>

#include "simd/states.hpp"

namespace monofold::detail::cpu::simd {

template <class Op>
[[gnu::flatten]] void finish_states(const void* states, int count, void* results) {
  using T = typename Op::Element;
  for (int i = 0; i < count; i += kLanes<T>) {
    const int lanes = min(kLanes<T>, count - i);
    store_first(static_cast<T*>(results) + i, lanes,
                Op::finish(Op::load(static_cast<const typename Op::Stored*>(states) + i, lanes)));
  }
}

#if MONOFOLD_VECTOR_BYTES > 16
template <class Half>
struct HalfConversions {
  static constexpr int kWidth = kLanes<float>;

  [[gnu::flatten]] static void widen(const char* from, char* to, int count) {
    convert<Halves, Vector<float>>(from, to, count, [](Halves x) {
      return as_result(kSame<Half, float16> ? from_float16(x)
                                            : bit_cast<Vector<float>>(zero_extend(x) << 16));
    });
  }

  [[gnu::flatten]] static void narrow(const char* from, char* to, int count) {
    convert<Vector<float>, Halves>(from, to, count, [](Vector<float> x) {
      if constexpr (kSame<Half, float16>) return to_float16(as_result(x));
      const auto bits = bits_of(as_result(x));
      return __builtin_convertvector((bits + 0x7fff + (bits >> 16 & 1)) >> 16, Halves);
    });
  }

 private:
  template <class From, class To, class Convert>
  static void convert(const char* from, char* to, int count, const Convert& each) {
    const auto step = [&](int lanes) {
      From x{};
      __builtin_memcpy(&x, from, lanes * sizeof(From) / kWidth);
      const To y = each(x);
      __builtin_memcpy(to, &y, lanes * sizeof(To) / kWidth);
      from += sizeof(From);
      to += sizeof(To);
    };
    constexpr int kStepsInLine = kCacheLine / sizeof(Halves);
    for (; count >= kStepsInLine * kWidth; count -= kStepsInLine * kWidth) {
      prefetch<1>(sizeof(From) < sizeof(To) ? from : to);
      for_each_index<kStepsInLine>([&](auto /*step*/) { step(kWidth); });
    }
    for (; count >= kWidth; count -= kWidth) step(kWidth);
    if (count > 0) step(count);
  }
};

template <class Half>
inline constexpr HalfLoops kHalfLoops = {&HalfConversions<Half>::widen,
                                         &HalfConversions<Half>::narrow};
#else
template <class Half>
inline constexpr HalfLoops kHalfLoops = {};
#endif

}  // namespace monofold::detail::cpu::simd
