#include "top_k/cpu_keys.hpp"

#include <monofold/core/convert.hpp>
#include <monofold/core/integers.hpp>

#include <cstdlib>
#include <cstring>

namespace monofold::detail::cpu {

// Keys are signed and as wide as the elements, which is what vector instructions compare.
template <class Key, bool Float>
struct TopKKeys::Code {
  static constexpr int64_t kSize = sizeof(Key);

  explicit Code(const TopKKeys& keys)
      : flips(static_cast<Key>(keys.code_.flips)), largest(static_cast<Key>(keys.code_.largest)) {}

  Key bits_at(const char* element) const {
    Key bits;
    std::memcpy(&bits, element, sizeof(bits));
    if constexpr (kSize == 1) {
      return static_cast<Key>(min(static_cast<uint8_t>(bits), static_cast<uint8_t>(largest)));
    }
    return bits;
  }

  Key key_at(const char* element) const {
    const Key bits = bits_at(element);
    const auto flipped = static_cast<Key>(bits ^ flips);
    if constexpr (Float) {
      const auto magnitude = static_cast<Key>(bits & highest<Key>());
      const auto negative = static_cast<Key>(flipped >> (8 * kSize - 1));
      const auto key = static_cast<Key>((magnitude ^ negative) - negative);
      // Masks, since a maximum of conditional values is not vectorised.
      const auto nan = static_cast<Key>(static_cast<Key>(largest - magnitude) >> (8 * kSize - 1));
      return static_cast<Key>((key & ~nan) | (highest<Key>() & nan));
    }
    return flipped;
  }

  // Each of these is inlined twice: a constant stride lets the compiler vectorise.
  [[gnu::always_inline]] void read_along(const Runs& runs, int64_t stride, Key* best) const {
    for (int run = 0; run < runs.count; ++run) {
      const char* first = runs.first + run * runs.run_stride;
      Key key = lowest<Key>();
      for (int i = 0; i < runs.length; ++i) key = max(key, key_at(first + i * stride));
      best[run] = key;
    }
  }
  [[gnu::always_inline]] void read_across(const Runs& runs, int64_t run_stride, Key* best) const {
    for (int run = 0; run < runs.count; ++run) best[run] = key_at(runs.first + run * run_stride);
    for (int i = 1; i < runs.length; ++i) {
      const char* first = runs.first + i * runs.stride;
      for (int run = 0; run < runs.count; ++run) {
        best[run] = max(best[run], key_at(first + run * run_stride));
      }
    }
  }

  static void read(const TopKKeys& numbers, const Runs& runs, int64_t* keys) {
    const Code code(numbers);
    Key best[kMaxRuns];
    if (std::abs(runs.stride) < std::abs(runs.run_stride) && runs.length > 1) {
      runs.stride == kSize ? code.read_along(runs, kSize, best)
                           : code.read_along(runs, runs.stride, best);
    } else {
      runs.run_stride == kSize ? code.read_across(runs, kSize, best)
                               : code.read_across(runs, runs.run_stride, best);
    }
    std::copy_n(best, runs.count, keys);
  }

  static void copy(const TopKKeys& numbers, const char* from, char* to) {
    const Code code(numbers);
    const bool is_nan = Float && code.key_at(from) == highest<Key>();
    const Key bits = is_nan ? static_cast<Key>(numbers.nan_) : code.bits_at(from);
    std::memcpy(to, &bits, sizeof(bits));
  }

  Key flips;
  Key largest;
};

template <class T>
void TopKKeys::describe(TopKMode mode) {
  using Key = std::make_signed_t<Bits<T>>;
  read_ = &Code<Key, kIsFloat<T>>::read;
  copy_ = &Code<Key, kIsFloat<T>>::copy;
  code_.flips = (kIsUnsigned<T> ? lowest<Key>() : 0) ^ (mode == TopKMode::largest ? 0 : -1);
  if constexpr (kIsFloat<T>) {
    code_.largest = bit_cast<Key>(convert<T>(highest<float>()));
    nan_ = bit_cast<Key>(quiet_nan<T>());
  } else {
    code_.largest = kSame<T, bool> ? 1 : 0xff;
  }
}

TopKKeys::TopKKeys(DType dtype, TopKMode mode) {
  const auto describe_among = [&]<class... Types>() {
    ((dtype == dtype_of<Types> ? describe<Types>(mode) : void()), ...);
  };
  describe_among.operator()<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                            uint64_t, float16, bfloat16, float, double>();
}

}  // namespace monofold::detail::cpu
