// Element types as run-time values.
#pragma once

#include <monofold/core/numbers.hpp>

#include <cstddef>
#include <type_traits>

// CUDA's own 16-bit types are accepted without their headers.
struct __half;         // NOLINT(bugprone-reserved-identifier)
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)

namespace monofold {

enum class DType : uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

namespace detail {

inline constexpr int kDTypeCount = kFieldCount<ElementTypes>;

struct DTypeFacts {
  const char* name;
  const char* spelling;  // in namespace monofold
  int size;
};

inline constexpr DTypeFacts kDTypeFacts[kDTypeCount] = {
    {"bool", "bool", 1},
    {"int8", "int8_t", 1},
    {"int16", "int16_t", 2},
    {"int32", "int32_t", 4},
    {"int64", "int64_t", 8},
    {"uint8", "uint8_t", 1},
    {"uint16", "uint16_t", 2},
    {"uint32", "uint32_t", 4},
    {"uint64", "uint64_t", 8},
    {"float16", "float16", 2},
    {"bfloat16", "bfloat16", 2},
    {"float32", "float", 4},
    {"float64", "double", 8},
    {"complex64", "Complex<float>", 8},
    {"complex128", "Complex<double>", 16},
};

constexpr const DTypeFacts& facts(DType dtype) { return kDTypeFacts[static_cast<int>(dtype)]; }

// Matches std::complex, and CUDA's and Thrust's, without their slow headers.
template <class T, class Part>
concept ComplexOf = sizeof(T) == 2 * sizeof(Part) && requires(const T z) {
  { z.real() } -> SameAs<Part>;
  { z.imag() } -> SameAs<Part>;
};

template <class T>
concept Element = std::is_integral_v<T> || kIsInexact<T> || kSame<T, __half> ||
                  kSame<T, __nv_bfloat16> || ComplexOf<T, float> || ComplexOf<T, double>;

template <class T>
constexpr DType find_dtype() {
  if constexpr (kSame<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    static_assert(sizeof(T) <= 8, "monofold's integers have at most 64 bits");
    const DType smallest = std::is_signed_v<T> ? DType::int8 : DType::uint8;
    return static_cast<DType>(static_cast<int>(smallest) + __builtin_ctz(sizeof(T)));
  } else if constexpr (kSame<T, float16> || kSame<T, __half>) {
    return DType::float16;
  } else if constexpr (kSame<T, bfloat16> || kSame<T, __nv_bfloat16>) {
    return DType::bfloat16;
  } else if constexpr (kSame<T, Complex<float>> || ComplexOf<T, float>) {
    return DType::complex64;
  } else if constexpr (kSame<T, Complex<double>> || ComplexOf<T, double>) {
    return DType::complex128;
  } else {
    static_assert(kSame<T, float> || kSame<T, double>, "not an element type of monofold");
    return kSame<T, float> ? DType::float32 : DType::float64;
  }
}

// The entry of ElementTypes that stands for T.
template <class T>
using Canonical = Field<static_cast<int>(find_dtype<std::remove_cv_t<T>>()), ElementTypes>;

}  // namespace detail

template <class T>
inline constexpr DType dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

// NumPy's name for the type.
constexpr const char* name_of(DType dtype) { return detail::facts(dtype).name; }

// In bytes.
constexpr int size_of(DType dtype) { return detail::facts(dtype).size; }

constexpr bool is_float(DType dtype) { return dtype >= DType::float16 && dtype <= DType::float64; }
constexpr bool is_complex(DType dtype) { return dtype >= DType::complex64; }

}  // namespace monofold
