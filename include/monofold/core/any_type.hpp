// Numbers whose type is known only at run time, for reads and writes that are too few to be worth a
// kernel for each type. `type` is a place among the ElementTypes.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/description.hpp>

namespace monofold::detail {

// Only the CPU's arrays may be unaligned.
template <class T>
MONOFOLD_INLINE T load_element(const char* address) {
#ifdef __CUDA_ARCH__
  return from_bits<T>(*reinterpret_cast<const Bits<T>*>(address));
#else
  Bits<T> bits;
  __builtin_memcpy(&bits, address, sizeof(bits));
  return from_bits<T>(bits);
#endif
}

template <class T>
MONOFOLD_INLINE void store_element(char* address, T value) {
#ifdef __CUDA_ARCH__
  *reinterpret_cast<T*>(address) = value;
#else
  __builtin_memcpy(address, &value, sizeof(value));
#endif
}

// The type is a real one.
template <class To>
MONOFOLD_INLINE To read_as(int type, const char* address) {
  To value{};
  for_each_index<kTypeNumber<double> + 1>([&]<int I>(Index<I>) {
    if (type == I) value = convert<To>(load_element<Field<I, ElementTypes>>(address));
  });
  return value;
}

}  // namespace monofold::detail
