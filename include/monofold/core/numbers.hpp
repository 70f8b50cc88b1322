// The element types and what each one is like.
#pragma once

#include <monofold/core/traits.hpp>

namespace monofold {

// 16-bit floats are storage only: arithmetic on them happens in float.
struct float16 {
  uint16_t bits;
};
struct bfloat16 {
  uint16_t bits;
};

// Laid out as std::complex is.
template <class T>
struct Complex {
  T real;
  T imag;
};

namespace detail {

// In the order of DType.
using ElementTypes =
    Tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, float16,
          bfloat16, float, double, Complex<float>, Complex<double>>;

template <class To, class From>
MONOFOLD_INLINE constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
inline constexpr bool kIsHalf = kSame<T, float16> || kSame<T, bfloat16>;
template <class T>
inline constexpr bool kIsFloat = kIsHalf<T> || kSame<T, float> || kSame<T, double>;
template <class T>
inline constexpr bool kIsUnsigned =
    kSame<T, uint8_t> || kSame<T, uint16_t> || kSame<T, uint32_t> || kSame<T, uint64_t>;

template <class T>
inline constexpr bool kIsComplex = kSame<T, Complex<float>> || kSame<T, Complex<double>>;
template <class T>
inline constexpr bool kIsInexact = kIsFloat<T> || kIsComplex<T>;

// The type of a complex number's parts. Any other type is its own.
template <class T>
using Real = If<kSame<T, Complex<float>>, float, If<kSame<T, Complex<double>>, double, T>>;

struct alignas(16) Bits128 {
  uint64_t low;
  uint64_t high;
};

template <int Bytes>
using Unsigned =
    If<Bytes == 1, uint8_t, If<Bytes == 2, uint16_t, If<Bytes == 4, uint32_t, uint64_t>>>;

template <class T>
using Bits = If<sizeof(T) == sizeof(Bits128), Bits128, Unsigned<sizeof(T)>>;

// Any nonzero byte is true, as in NumPy.
template <class T>
MONOFOLD_INLINE T from_bits(Bits<T> bits) {
  if constexpr (kSame<T, bool>) {
    return bits != 0;
  } else {
    return bit_cast<T>(bits);
  }
}

template <class T>
MONOFOLD_INLINE constexpr T quiet_nan() {
  if constexpr (kSame<T, float16>) {
    return {0x7e00};
  } else if constexpr (kSame<T, bfloat16>) {
    return {0x7fc0};
  } else if constexpr (kSame<T, float>) {
    return bit_cast<float>(0x7fc00000U);
  } else {
    return bit_cast<double>(uint64_t{0x7ff8} << 48);
  }
}

// The extremes of an arithmetic type: for floats, the infinities.
template <class T>
MONOFOLD_INLINE constexpr T highest() {
  if constexpr (kSame<T, float>) {
    return bit_cast<float>(0x7f800000U);
  } else if constexpr (kSame<T, double>) {
    return bit_cast<double>(uint64_t{0x7ff0} << 48);
  } else {
    return static_cast<T>(~uint64_t{0} >> (64 - 8 * sizeof(T) + !kIsUnsigned<T>));
  }
}

template <class T>
MONOFOLD_INLINE constexpr T lowest() {
  if constexpr (kIsFloat<T>) {
    return -highest<T>();
  } else {
    return static_cast<T>(~highest<T>());
  }
}

template <class T>
MONOFOLD_INLINE constexpr bool is_nan(T x) {
  if constexpr (kIsFloat<T>) {
    return x != x;  // NOLINT(misc-redundant-expression)
  } else if constexpr (kIsComplex<T>) {
    return is_nan(x.real) || is_nan(x.imag);
  } else {
    return false;
  }
}

// These two take a float or a double.
template <class T>
MONOFOLD_INLINE T absolute(T x) {
#ifdef __CUDA_ARCH__
  return ::fabs(x);
#else
  return bit_cast<T>(bit_cast<Bits<T>>(x) & ~Bits<T>{0} >> 1);
#endif
}

template <class T>
MONOFOLD_INLINE T square_root(T x) {
#ifdef __CUDA_ARCH__
  if constexpr (kSame<T, float>) {
    return __fsqrt_rn(x);
  } else {
    return __dsqrt_rn(x);
  }
#else
  if constexpr (kSame<T, float>) {
    return __builtin_sqrtf(x);
  } else {
    return __builtin_sqrt(x);
  }
#endif
}

// NaN if either is. Which zero or which NaN comes out is left open.
template <class T>
MONOFOLD_INLINE T larger(T a, T b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (kSame<T, float>) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return a > b || is_nan(a) ? a : b;
}

template <class T>
MONOFOLD_INLINE T smaller(T a, T b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (kSame<T, float>) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return a < b || is_nan(a) ? a : b;
}

}  // namespace detail
}  // namespace monofold
