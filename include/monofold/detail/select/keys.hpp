// Elements as unsigned keys in the same order, and what becomes of the keys that are selected.
#pragma once

#include <monofold/core/any_type.hpp>
#include <monofold/ops/parts/quantile.hpp>

namespace monofold::detail {

// -0 comes before +0.
template <class T>
struct OrderedKeys {
  using Key = If<sizeof(T) == 8, uint64_t, uint32_t>;
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr Key kSign = Key{1} << (kBits - 1);
  static constexpr Key kAll = kSign | (kSign - 1);

  MONOFOLD_INLINE static bool is_nan(Key bits) {
    if constexpr (kIsFloat<T>)
      return (bits & (kSign - 1)) > bit_cast<Bits<T>>(convert<T>(highest<float>()));
    return false;
  }
  MONOFOLD_INLINE static Key of(Key bits) {
    if constexpr (kIsFloat<T>) return bits ^ (((0 - (bits >> (kBits - 1))) & kAll) | kSign);
    if constexpr (kSame<T, bool>) return bits != 0 ? 1 : 0;
    return kIsUnsigned<T> ? bits : bits ^ kSign;
  }
  MONOFOLD_INLINE static T element(Key key) {
    const bool is_plain = kIsUnsigned<T> || kSame<T, bool>;
    const Key flips = is_plain ? 0 : kIsFloat<T> && (key & kSign) == 0 ? kAll : kSign;
    return from_bits<T>(static_cast<Bits<T>>(key ^ flips));
  }
};

// A gradient needs the two elements and the weight.
enum class QuantilePart { value, low, high, weight };

// What a selection has found of a sequence.
template <class Key>
struct Selected {
  Key low;   // of the rank
  Key high;  // of the next, if there is one
  int64_t rank_among_equals;
};

struct QuantileRule {
  QuantileMethod method;
  QuantilePart part;
  bool skips_nan;
  int result_type;

  // The rank is negative if the result is NaN. `count` leaves out the NaNs.
  MONOFOLD_INLINE QuantilePlace place(double q, int64_t count, bool has_nan) const {
    if (count == 0 || (has_nan && !skips_nan)) return {-1, 0};
    return place_of_quantile(method, q, count);
  }

  template <class T>
  MONOFOLD_INLINE void store(char* to, QuantilePlace place, T low, T high) const {
    if (place.weight == 0) high = low;
    double value = interpolate(convert<double>(low), convert<double>(high), place.weight);
    if (part == QuantilePart::low || part == QuantilePart::high)
      value = convert<double>(part == QuantilePart::low ? low : high);
    if (part == QuantilePart::weight) value = place.weight;
    if (place.rank < 0) value = quiet_nan<double>();
    for_each_index<kTypeNumber<double> + 1>([&]<int I>(Index<I>) {
      using Out = Field<I, ElementTypes>;
      if constexpr (kIsFloat<Out>) {
        if (result_type == I) store_element(to, convert_result<Out>(value));
      } else if constexpr (!kIsFloat<T>) {
        if (result_type == I) store_element(to, place.rank < 0 ? Out{} : convert<Out>(low));
      }
    });
  }
};

// top_k's order for a type that is known at run time: the best has the lowest key.
struct TopKeys {
  int bytes;
  uint64_t infinity;  // 0 unless they are floats
  bool is_signed;
  bool prefers_largest;

  MONOFOLD_INLINE uint64_t bits_at(const char* element) const {
    if (bytes == 4) return load_element<uint32_t>(element);
    if (bytes == 8) return load_element<uint64_t>(element);
    return bytes == 2 ? load_element<uint16_t>(element) : load_element<uint8_t>(element);
  }
  MONOFOLD_INLINE uint64_t sign() const { return uint64_t{1} << (8 * bytes - 1); }
  MONOFOLD_INLINE bool is_nan(uint64_t bits) const {
    return infinity != 0 && (bits & (sign() - 1)) > infinity;
  }

  MONOFOLD_INLINE uint64_t of(uint64_t bits) const {
    const uint64_t all = sign() | (sign() - 1);
    if (is_nan(bits)) return 0;
    if (infinity != 0 && bits == sign()) bits = 0;
    const bool is_negative_float = infinity != 0 && (bits & sign()) != 0;
    const uint64_t rising = bits ^ (is_negative_float ? all : is_signed ? sign() : 0);
    return prefers_largest ? rising ^ all : rising;
  }

  // Every NaN becomes the quiet one, whose highest bit of the fraction is set.
  MONOFOLD_INLINE void copy(const char* from, char* to) const {
    uint64_t bits = bits_at(from);
    if (is_nan(bits)) bits = infinity | infinity >> 1;
    if (bytes == 8) store_element(to, bits);
    if (bytes == 4) store_element(to, static_cast<uint32_t>(bits));
    if (bytes == 2) store_element(to, static_cast<uint16_t>(bits));
    if (bytes == 1) store_element(to, static_cast<uint8_t>(bits));
  }
};

// No two of a sequence are equal.
struct alignas(16) TopCandidate {
  uint64_t key;
  int64_t position;

  MONOFOLD_INLINE bool operator<(TopCandidate other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

}  // namespace monofold::detail
