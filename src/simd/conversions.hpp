// Converts dense lines of elements.
#pragma once

#include <monofold/core/convert.hpp>

#include "simd/instructions.hpp"
#include "simd/moves.hpp"

namespace monofold::detail::cpu::simd {

template <class From, class To>
class Conversion {
 public:
  [[gnu::flatten]] static void convert(const Plane& plane) {
    // A long step takes a cache line or more of the narrower type.
    constexpr int kLong = max<int>(kCacheLine / min(sizeof(From), sizeof(To)), kLeastConverted);
    plane.inner.count >= kLong ? in_steps<kLong>(plane) : in_steps<kLeastConverted>(plane);
  }

 private:
  // The last step of a line overlaps the one before.
  template <int Step>
  static void in_steps(const Plane plane) {
    const int last = plane.inner.count - Step;
    for (int line = 0; line < plane.outer.count; ++line) {
      const char* from = plane.from + line * plane.outer.from;
      char* to = plane.to + line * plane.outer.to;
      for (int done = 0; done < plane.inner.count; done += Step) {
        const int64_t first = min(done, last);
        if (plane.ahead != 0 && plane.writes_array) {
          prefetch_next_tile(to + first * sizeof(To), plane.ahead, Step * sizeof(To));
        } else if (plane.ahead != 0) {
          prefetch_next_tile(from + first * sizeof(From), plane.ahead, Step * sizeof(From));
        }
        step<Step>(from + first * sizeof(From), to + first * sizeof(To));
      }
    }
  }

  template <int Step>
  static void step(const char* __restrict from, char* __restrict to) {
#if MONOFOLD_VECTOR_BYTES == 32
    constexpr bool kWidens = (sizeof(To) > sizeof(From) || kSame<To, double>) && !kIsFloat<From>;
    if constexpr (kIsHalf<From> || kIsHalf<To> || kWidens) {
      constexpr int kWidth = kBytes / max(sizeof(From), sizeof(To));
      for_each_index<Step / kWidth>([&]<int I>(Index<I>) {
        store(to + I * kWidth * sizeof(To), one_vector(from + I * kWidth * sizeof(From)));
      });
      return;
    }
#endif
#pragma GCC unroll 4
    for (int i = 0; i < Step; ++i) {
      Bits<From> bits;
      __builtin_memcpy(&bits, from + i * sizeof(From), sizeof(bits));
      store(to + i * sizeof(To), convert_result<To>(from_bits<From>(bits)));
    }
  }

#if MONOFOLD_VECTOR_BYTES == 32
  // Compilers would widen a whole vector, in steps and with shuffles.
  static auto one_vector(const char* from) {
    if constexpr (kSame<To, float16>) {
      return to_float16(as_result(load<float>(from)));
    } else if constexpr (kSame<To, bfloat16>) {
      const auto bits = bits_of(as_result(load<float>(from)));
      const auto halves = bit_cast<__m256i>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
      return _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    } else if constexpr (kSame<To, double> && sizeof(From) == 8) {
      return from_64_bits(load<uint64_t>(from));
    } else {
      constexpr int kRead = kBytes / sizeof(To) * sizeof(From);
      __m128i x = kRead == 4   ? _mm_loadu_si32(from)
                  : kRead == 8 ? _mm_loadu_si64(from)
                               : _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
      if constexpr (kSame<From, bool>) x = _mm_min_epu8(x, _mm_set1_epi8(1));
      if constexpr (kSame<From, float16>) {
        return _mm256_cvtph_ps(x);
      } else if constexpr (kSame<From, bfloat16>) {
        return _mm256_slli_epi32(_mm256_cvtepu16_epi32(x), 16);
      } else if constexpr (kSame<To, double> && kSame<From, uint32_t>) {
        return from_64_bits(bit_cast<Vector<uint64_t>>(to_64_bits(x)));
      } else if constexpr (kSame<To, double>) {
        return _mm256_cvtepi32_pd(sizeof(From) == 4 ? x : _mm256_castsi256_si128(to_32_bits(x)));
      } else {
        return sizeof(To) == 4 ? to_32_bits(x) : to_64_bits(x);
      }
    }
  }

  // AVX2 has no such instruction. Each half goes into the fraction of a power of two, so that only
  // their sum is rounded. A signed number is first raised by 2^63.
  static Vector<double> from_64_bits(Vector<uint64_t> x) {
    constexpr uint64_t kRaise = kIsUnsigned<From> ? 0 : uint64_t{1} << 63;
    const auto low = bit_cast<Vector<double>>((x & 0xffffffffU) | bit_cast<uint64_t>(0x1p52));
    const auto high = bit_cast<Vector<double>>((x ^ kRaise) >> 32 | bit_cast<uint64_t>(0x1p84));
    return (high - (0x1p84 + 0x1p52 + static_cast<double>(kRaise))) + low;
  }

  static __m256i to_32_bits(__m128i x) {
    if (sizeof(From) == 1)
      return kIsUnsigned<From> ? _mm256_cvtepu8_epi32(x) : _mm256_cvtepi8_epi32(x);
    return kIsUnsigned<From> ? _mm256_cvtepu16_epi32(x) : _mm256_cvtepi16_epi32(x);
  }

  static __m256i to_64_bits(__m128i x) {
    if (sizeof(From) == 1)
      return kIsUnsigned<From> ? _mm256_cvtepu8_epi64(x) : _mm256_cvtepi8_epi64(x);
    if (sizeof(From) == 2)
      return kIsUnsigned<From> ? _mm256_cvtepu16_epi64(x) : _mm256_cvtepi16_epi64(x);
    return kIsUnsigned<From> ? _mm256_cvtepu32_epi64(x) : _mm256_cvtepi32_epi64(x);
  }
#endif
};

}  // namespace monofold::detail::cpu::simd
