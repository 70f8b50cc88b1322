// Vectors of MONOFOLD_VECTOR_BYTES, in the extension that GCC and Clang share.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/core/numbers.hpp>

#include <utility>

#include "runtime/cpu/prefetch.hpp"
#include "simd/table.hpp"

namespace monofold::detail::cpu::simd {

using namespace monofold_simd;  // NOLINT(google-build-using-namespace)

inline constexpr int kBytes = MONOFOLD_VECTOR_BYTES;

template <class T, int Bytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using): GCC needs it
};
template <class T, int Bytes = kBytes>
using Vector = typename VectorOf<T, Bytes>::Type;

template <class T>
inline constexpr int kLanes = kBytes / sizeof(T);

template <class V>
using ElementOf = std::remove_cvref_t<decltype(V{}[0])>;
template <class V>
using BitsOf = Vector<Bits<ElementOf<V>>>;

template <class V>
BitsOf<V> bits_of(V v) {
  return bit_cast<BitsOf<V>>(v);
}

// Lane i is value(i).
template <class T, class Value>
Vector<T> generate(const Value& value) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Vector<T>{static_cast<T>(value(I))...};
  }(std::make_integer_sequence<int, kLanes<T>>{});
}

template <class T>
Vector<T> splat(T x) {
  return x - Vector<T>{};  // adding would lose the sign of -0
}

template <class T>
Vector<T> lane_numbers() {
  return generate<T>([](int lane) { return lane; });
}

// Lane i is lane Source(i, lanes) of a and b laid end to end.
template <auto Source, class V>
V shuffle(V a, V b) {
  constexpr int kCount = kLanes<ElementOf<V>>;
  return [&]<int... I>(std::integer_sequence<int, I...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Source(I, kCount)...);
#else
    return __builtin_shuffle(a, b, BitsOf<V>{Source(I, kCount)...});
#endif
  }(std::make_integer_sequence<int, kCount>{});
}

template <class T>
Vector<T> load(const void* from) {
  Vector<T> v;
  __builtin_memcpy(&v, from, sizeof(v));
  return v;
}

template <class V>
void store(void* to, V v) {
  __builtin_memcpy(to, &v, sizeof(v));
}

// Gives every NaN the same bits.
template <class V>
V as_result(V v) {
  using T = ElementOf<V>;
  if constexpr (kIsFloat<T>) {
    return v == v ? v : splat(quiet_nan<T>());  // NOLINT(misc-redundant-expression)
  } else {
    return v;
  }
}

// Item i is item(Index<i>).
template <int N, class Item>
auto make_array(const Item& item) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Array<decltype(item(Index<0>{})), N>{item(Index<I>{})...};
  }(std::make_integer_sequence<int, N>{});
}

}  // namespace monofold::detail::cpu::simd
