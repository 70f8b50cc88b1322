// Neighbouring elements that one instruction loads.
#pragma once

#include <monofold/core/numbers.hpp>
#include <monofold/detail/device/intrinsics.cuh>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail::cuda {

MONOFOLD_DEVICE int misalignment(const char* address) {
  return static_cast<int>(reinterpret_cast<uint64_t>(address) % kVectorBytes);
}

// Prefetches the whole vectors among these bytes, of which there are at least 32.
MONOFOLD_DEVICE void prefetch_bytes(const char* first, int bytes) {
  const int skipped = -misalignment(first) & (kVectorBytes - 1);
  prefetch(reinterpret_cast<const Vector*>(first + skipped), (bytes - skipped) / kVectorBytes);
}

// Element i of those packed into the words.
template <class T>
MONOFOLD_DEVICE T unpack(const uint32_t* words, int i) {
  if constexpr (sizeof(T) == 16) {
    return {unpack<double>(words, 2 * i), unpack<double>(words, 2 * i + 1)};
  } else if constexpr (sizeof(T) == 8) {
    return from_bits<T>(uint64_t{words[2 * i + 1]} << 32 | words[2 * i]);
  } else {
    constexpr int kPerWord = 4 / sizeof(T);
    return from_bits<T>(
        static_cast<Bits<T>>(words[i / kPerWord] >> (i % kPerWord * 32 / kPerWord)));
  }
}

// The inverse of unpack, for words that start as zeros.
template <class T>
MONOFOLD_DEVICE void pack(uint32_t* words, int i, T value) {
  if constexpr (sizeof(T) == 16) {
    pack(words, 2 * i, value.real);
    pack(words, 2 * i + 1, value.imag);
  } else if constexpr (sizeof(T) == 8) {
    const auto bits = bit_cast<uint64_t>(value);
    words[2 * i] = static_cast<uint32_t>(bits);
    words[2 * i + 1] = static_cast<uint32_t>(bits >> 32);
  } else {
    constexpr int kPerWord = 4 / sizeof(T);
    words[i / kPerWord] |= uint32_t{bit_cast<Bits<T>>(value)} << (i % kPerWord * 32 / kPerWord);
  }
}

// N elements, a power of two, at an address that is a multiple of their size.
template <class T, int N>
struct Packet {
  static constexpr int kBytes = N * sizeof(T);
  static_assert(kBytes <= kVectorBytes);
  using Raw = If<kBytes == kVectorBytes, Vector, Unsigned<kBytes>>;

  Raw raw;

  MONOFOLD_DEVICE static Packet from_global(const char* address) {
    return {load_once(reinterpret_cast<const Raw*>(address))};
  }
  MONOFOLD_DEVICE static Packet from_shared(const char* address) {
    return {*reinterpret_cast<const Raw*>(address)};
  }

  MONOFOLD_DEVICE T operator[](int i) const {
    if constexpr (kBytes == kVectorBytes) {
      return unpack<T>(raw.words, i);
    } else {
      return from_bits<T>(static_cast<Bits<T>>(raw >> (8 * sizeof(T) * i)));
    }
  }
};

// To an address that is a multiple of their size.
template <class T, int N>
MONOFOLD_DEVICE void store_packet(char* address, const Array<T, N>& elements) {
  if constexpr (N == 1) {
    *reinterpret_cast<T*>(address) = elements[0];
  } else {
    using Raw = typename Packet<T, N>::Raw;
    Vector packed{};
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) pack(packed.words, i, elements[i]);
    if constexpr (kSame<Raw, Vector>) {
      *reinterpret_cast<Raw*>(address) = packed;
    } else {
      *reinterpret_cast<Raw*>(address) = unpack<Raw>(packed.words, 0);
    }
  }
}

// The vector at an aligned address, with zeros for the bytes that lie outside the array. Only an
// array's first and last vectors need this.
MONOFOLD_DEVICE Vector load_clipped(const Operand& array, const char* address) {
  uint64_t low = 0;
  uint64_t high = 0;
  MONOFOLD_NO_UNROLL
  for (int i = kVectorBytes - 1; i >= 0; --i) {
    const char* byte = address + i;
    high = high << 8 | low >> 56;
    low <<= 8;
    if (byte >= array.lowest && byte < array.end) low |= *reinterpret_cast<const uint8_t*>(byte);
  }
  return {{static_cast<uint32_t>(low), static_cast<uint32_t>(low >> 32),
           static_cast<uint32_t>(high), static_cast<uint32_t>(high >> 32)}};
}

}  // namespace monofold::detail::cuda
