// What the vector extension cannot say, or says slowly. Each has a portable form, which Arm takes.
#pragma once

#include <monofold/core/convert.hpp>

#include "simd/vector.hpp"

#if MONOFOLD_VECTOR_BYTES == 64
#include <immintrin.h>
// The forms with no mask set off false warnings in GCC 12.
#define MONOFOLD_X86(name, ...) _mm512_maskz_##name(-1, __VA_ARGS__)
#elif MONOFOLD_VECTOR_BYTES == 32
#include <immintrin.h>
#define MONOFOLD_X86(name, ...) _mm256_##name(__VA_ARGS__)
#elif defined(__x86_64__)
#include <emmintrin.h>
#define MONOFOLD_X86(name, ...) _mm_##name(__VA_ARGS__)
// It has no fused multiply-add, no maximum of integers, and no comparison of 64-bit ones.
#define MONOFOLD_SSE2
#endif

namespace monofold::detail::cpu::simd {

// b if they are equal, or if either is NaN.
template <class V>
V greater_or_second(V a, V b) {
#ifdef MONOFOLD_X86
  if constexpr (kSame<ElementOf<V>, float>) return MONOFOLD_X86(max_ps, a, b);
  if constexpr (kSame<ElementOf<V>, double>) return MONOFOLD_X86(max_pd, a, b);
#endif
  return a > b ? a : b;
}

template <class V>
V less_or_second(V a, V b) {
#ifdef MONOFOLD_X86
  if constexpr (kSame<ElementOf<V>, float>) return MONOFOLD_X86(min_ps, a, b);
  if constexpr (kSame<ElementOf<V>, double>) return MONOFOLD_X86(min_pd, a, b);
#endif
  return a < b ? a : b;
}

// v, with NaN in the lanes where x has one.
template <class V>
V with_nans_of(V x, V v) {
  // NOLINTBEGIN(misc-redundant-expression)
  if constexpr (!kIsFloat<ElementOf<V>>) {
    return v;
  } else if constexpr (kBytes == 64) {
    return x != x ? x : v;
  } else {
    return bit_cast<V>(bits_of(v) | bits_of(x != x));
  }
  // NOLINTEND(misc-redundant-expression)
}

// Bit i is set if lane i of a comparison is true.
template <class Mask>
unsigned true_lanes(Mask mask) {
  [[maybe_unused]] constexpr bool kIsWide = sizeof(ElementOf<Mask>) == 8;
#if MONOFOLD_VECTOR_BYTES == 64
  const auto bits = bit_cast<__m512i>(mask);
  return kIsWide ? _mm512_movepi64_mask(bits) : _mm512_movepi32_mask(bits);
#elif defined(MONOFOLD_X86)
  return static_cast<unsigned>(kIsWide ? MONOFOLD_X86(movemask_pd, bit_cast<Vector<double>>(mask))
                                       : MONOFOLD_X86(movemask_ps, bit_cast<Vector<float>>(mask)));
#else
  unsigned bits = 0;
  for (int i = 0; i < kLanes<ElementOf<Mask>>; ++i) bits |= static_cast<unsigned>(mask[i] & 1) << i;
  return bits;
#endif
}

// True in the lanes where either is NaN: as bits where there are mask registers.
template <class V>
auto unordered(V a, V b) {
  [[maybe_unused]] constexpr bool kIsWide = sizeof(ElementOf<V>) == 8;
#if MONOFOLD_VECTOR_BYTES == 64
  if constexpr (kIsWide) {
    return _mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q);
  } else {
    return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
  }
#elif MONOFOLD_VECTOR_BYTES == 32
  if constexpr (kIsWide) {
    return bits_of(_mm256_cmp_pd(a, b, _CMP_UNORD_Q));
  } else {
    return bits_of(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
  }
#else
  return bits_of((a != a) | (b != b));  // NOLINT(misc-redundant-expression)
#endif
}

// N is even.
template <class V, int N>
bool has_nan(const Array<V, N>& vectors) {
  decltype(unordered(V{}, V{})) nans{};
  for_each_index<N / 2>(
      [&]<int I>(Index<I>) { nans |= unordered(vectors[2 * I], vectors[2 * I + 1]); });
  if constexpr (kBytes == 64) {
    return nans != 0;
  } else {
    return true_lanes(nans) != 0;
  }
}

// as_result of each. Without mask registers, looking for NaN costs less than replacing it.
template <class V, int N>
Array<V, N> as_results(const Array<V, N>& vectors) {
  if constexpr (kBytes < 64 && N > 1 && kIsFloat<ElementOf<V>>) {
    if (!has_nan(vectors)) [[likely]]
      return vectors;
  }
  return make_array<N>([&]<int I>(Index<I>) { return as_result(vectors[I]); });
}

// To an aligned address. Other threads may see it only once run_tasks has returned.
inline void store_past_cache(void* to, Vector<float> v) {
#if MONOFOLD_VECTOR_BYTES == 64
  _mm512_stream_ps(static_cast<float*>(to), v);
#elif defined(MONOFOLD_X86)
  MONOFOLD_X86(stream_ps, static_cast<float*>(to), v);
#else
  store(to, v);
#endif
}

template <class V>
V fused_multiply_add(V a, V b, V c) {
#if MONOFOLD_VECTOR_BYTES > 16
  if constexpr (kSame<ElementOf<V>, float>) return MONOFOLD_X86(fmadd_ps, a, b, c);
  if constexpr (kSame<ElementOf<V>, double>) return MONOFOLD_X86(fmadd_pd, a, b, c);
#else
  return generate<ElementOf<V>>([&](int i) {
    if constexpr (kSame<ElementOf<V>, float>) return __builtin_fmaf(a[i], b[i], c[i]);
    if constexpr (kSame<ElementOf<V>, double>) return __builtin_fma(a[i], b[i], c[i]);
  });
#endif
}

#if MONOFOLD_VECTOR_BYTES == 64
template <class V>
__mmask16 first_lanes(int count) {
  return static_cast<__mmask16>(_bzhi_u32(0xffff, count * (sizeof(ElementOf<V>) / 4)));
}
#elif MONOFOLD_VECTOR_BYTES == 32
template <class V>
__m256i first_lanes(int count) {
  alignas(kCacheLine) static constexpr int32_t kEdge[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
  return load<long long>(kEdge + 8 - count * int{sizeof(ElementOf<V>) / 4});
}
#endif

// These two touch no memory after the first `count` lanes, which may be none or all.
template <class V>
V load_first(const void* from, int count, V others) {
#if MONOFOLD_VECTOR_BYTES == 64
  return bit_cast<V>(_mm512_mask_loadu_ps(bit_cast<__m512>(others), first_lanes<V>(count), from));
#elif MONOFOLD_VECTOR_BYTES == 32
  const __m256i mask = first_lanes<V>(count);
  const __m256 loaded = _mm256_maskload_ps(static_cast<const float*>(from), mask);
  return bit_cast<V>(bit_cast<__m256i>(loaded) | (bit_cast<__m256i>(others) & ~mask));
#else
  using T = ElementOf<V>;
  if (count == kLanes<T>) return load<T>(from);
  for_each_index<kLanes<T> - 1>([&]<int I>(Index<I>) {
    if (I >= count) return;
    T x;
    __builtin_memcpy(&x, static_cast<const char*>(from) + I * sizeof(T), sizeof(T));
    others[I] = x;
  });
  return others;
#endif
}

// The same for any count, also a negative one.
template <class V>
V load_clipped(const void* from, int count, V others) {
#if MONOFOLD_VECTOR_BYTES == 32
  using Signed = std::make_signed_t<Bits<ElementOf<V>>>;
  const auto mask = bit_cast<__m256i>(lane_numbers<Signed>() < count);
  const __m256 loaded = _mm256_maskload_ps(static_cast<const float*>(from), mask);
  return bit_cast<V>(bit_cast<__m256i>(loaded) | (bit_cast<__m256i>(others) & ~mask));
#else
  return load_first(from, clamp(count, 0, kLanes<ElementOf<V>>), others);
#endif
}

template <class V>
void store_first(void* to, int count, V v) {
#if MONOFOLD_VECTOR_BYTES == 64
  _mm512_mask_storeu_ps(to, first_lanes<V>(count), bit_cast<__m512>(v));
#else
  using T = ElementOf<V>;
  if (count == kLanes<T>) return store(to, v);
#if MONOFOLD_VECTOR_BYTES == 32
  // AMD's cores take 18 cycles or more for a masked store.
  char* next = static_cast<char*>(to);
  const int bytes = count * int{sizeof(T)};
  __m128 rest = _mm256_castps256_ps128(bit_cast<__m256>(v));
  if ((bytes & 16) != 0) {
    store(std::exchange(next, next + 16), rest);
    rest = _mm256_extractf128_ps(bit_cast<__m256>(v), 1);
  }
  if ((bytes & 8) != 0) {
    store(std::exchange(next, next + 8), bit_cast<__m128d>(rest)[0]);
    rest = _mm_movehl_ps(rest, rest);
  }
  if (sizeof(T) == 4 && (bytes & 4) != 0) store(next, rest[0]);
#else
  for_each_index<kLanes<T> - 1>([&]<int I>(Index<I>) {
    const T x = v[I];
    if (I < count) __builtin_memcpy(static_cast<char*>(to) + I * sizeof(T), &x, sizeof(T));
  });
#endif
#endif
}

// 16 bytes from each of as many places as fill a vector.
template <class T>
Vector<T> load_quads(const char* first, [[maybe_unused]] int64_t stride) {
#if MONOFOLD_VECTOR_BYTES == 16
  return load<T>(first);
#else
  const auto quad = [&](int i) {
    return _mm_loadu_ps(reinterpret_cast<const float*>(first + i * stride));
  };
  const __m256 low = _mm256_set_m128(quad(1), quad(0));
#if MONOFOLD_VECTOR_BYTES == 32
  return bit_cast<Vector<T>>(low);
#else
  return bit_cast<Vector<T>>(
      MONOFOLD_X86(insertf32x8, _mm512_castps256_ps512(low), _mm256_set_m128(quad(3), quad(2)), 1));
#endif
#endif
}

// The even or the odd lanes of a and then of b, once they have been through settle(). AVX2 takes
// them quickly only within each half of a vector, which leaves the middle quarters swapped.
inline constexpr int swap_middle_quarters(int lane, int lanes) {
  const int quarter = lanes / 4;
  return lane / quarter == 1 ? lane + quarter : lane / quarter == 2 ? lane - quarter : lane;
}

template <int Odd>
constexpr int alternate_lane(int lane, int lanes) {
  return 2 * (kBytes == 32 ? swap_middle_quarters(lane, lanes) : lane) + Odd;
}

template <int Odd, class V>
V alternate_lanes(V a, V b) {
#if MONOFOLD_VECTOR_BYTES == 32
  if constexpr (sizeof(ElementOf<V>) == 4) {
    using Floats = Vector<float>;
    return bit_cast<V>(shuffle<alternate_lane<Odd>>(bit_cast<Floats>(a), bit_cast<Floats>(b)));
  }
#endif
  return shuffle<alternate_lane<Odd>>(a, b);
}

template <class V>
V settle(V v) {
  if constexpr (kBytes == 32) {
    const auto quarters = bit_cast<Vector<double>>(v);
    return bit_cast<V>(shuffle<swap_middle_quarters>(quarters, quarters));
  } else {
    return v;
  }
}

// From as many floats or doubles as a vector has doubles, and back.
template <class Narrow>
Vector<double> widen_lanes(Narrow x) {
#if MONOFOLD_VECTOR_BYTES > 16
  if constexpr (sizeof(Narrow) < kBytes) return MONOFOLD_X86(cvtps_pd, x);
#endif
  return __builtin_convertvector(x, Vector<double>);
}

template <class T>
Vector<T, kLanes<double> * sizeof(T)> narrow_lanes(Vector<double> x) {
  return __builtin_convertvector(x, Vector<T, kLanes<double> * sizeof(T)>);
}

// As many 16-bit floats as a vector has floats.
using Halves = Vector<uint16_t, kBytes / 2>;
using HalfRegister = Vector<long long, kBytes / 2>;

inline Vector<uint32_t> zero_extend(Halves x) {
#if MONOFOLD_VECTOR_BYTES > 16
  return bit_cast<Vector<uint32_t>>(MONOFOLD_X86(cvtepu16_epi32, bit_cast<HalfRegister>(x)));
#else
  return __builtin_convertvector(x, Vector<uint32_t>);
#endif
}

#if MONOFOLD_VECTOR_BYTES > 16
// Lane i is array[indices[i]], for indices under 2^31.
template <class T>
Vector<T> gather(const void* array, const uint32_t* indices) {
  Vector<long long, 4 * kLanes<T>> at;
  __builtin_memcpy(&at, indices, sizeof(at));
  const auto* base = static_cast<const T*>(array);
  constexpr Vector<T> kZero{};
#if MONOFOLD_VECTOR_BYTES == 64
  if constexpr (kSame<T, float>) return _mm512_mask_i32gather_ps(kZero, 0xffff, at, base, 4);
  if constexpr (kSame<T, double>) return _mm512_mask_i32gather_pd(kZero, 0xff, at, base, 8);
#else
  const auto all = bit_cast<Vector<T>>(~BitsOf<Vector<T>>{});
  if constexpr (kSame<T, float>) return _mm256_mask_i32gather_ps(kZero, base, at, all, 4);
  if constexpr (kSame<T, double>) return _mm256_mask_i32gather_pd(kZero, base, at, all, 8);
#endif
}

inline Vector<float> from_float16(Halves x) {
  return MONOFOLD_X86(cvtph_ps, bit_cast<HalfRegister>(x));
}

inline Halves to_float16(Vector<float> x) {
  return bit_cast<Halves>(MONOFOLD_X86(cvtps_ph, x, _MM_FROUND_TO_NEAREST_INT));
}
#else
inline Vector<float> from_float16(Halves x) {
  return generate<float>([&](int lane) { return widen(float16{x[lane]}); });
}
#endif

}  // namespace monofold::detail::cpu::simd
