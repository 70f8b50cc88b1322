// An element and its position as one unsigned number, which is larger the earlier the element comes
// in top_k's result. No two ranks of a sequence are equal, so ties need no care anywhere else.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/detail/device/intrinsics.cuh>
#include <monofold/detail/top_k/tilings.hpp>
#include <monofold/ops/parts/ranking.hpp>

namespace monofold::detail::cuda {

template <int Words>
struct alignas(4 * (Words & -Words)) WideUnsigned {
  uint32_t words[Words];  // the least significant first

  template <int First, int Count>
  MONOFOLD_DEVICE Unsigned<4 * Count> part() const {
    if constexpr (Count == 1) {
      return words[First];
    } else {
      return uint64_t{words[First + 1]} << 32 | words[First];
    }
  }

  MONOFOLD_DEVICE bool operator<(const WideUnsigned& other) const {
    if constexpr (Words <= 2) {
      return part<0, Words>() < other.part<0, Words>();
    } else {
      const uint64_t mine = part<Words - 2, 2>();
      const uint64_t theirs = other.part<Words - 2, 2>();
      return mine == theirs ? part<0, Words - 2>() < other.part<0, Words - 2>() : mine < theirs;
    }
  }
};

// A rank is a key that orders the values, above the inverted position. With no words of its own,
// the position takes the bits that the key leaves free. Positions stay short of all ones, so every
// rank is above zero, which stands for no element.
template <class T, Prefer Direction, int PositionWords>
struct Ranks {
  using Element = T;
  using Number = Compared<T>;
  using Order = Ranking<Number, Direction>;
  using Key = Bits<Number>;
  static constexpr int kKeyWords = sizeof(Key) / 4;
  using Rank = WideUnsigned<kKeyWords + PositionWords>;

  MONOFOLD_DEVICE static Rank of(Number x, int64_t position) {
    const Key key = key_of(x);
    const auto inverted = ~static_cast<uint64_t>(position);
    Rank rank;
    MONOFOLD_UNROLL
    for (int i = 0; i < PositionWords; ++i)
      rank.words[i] = static_cast<uint32_t>(inverted >> 32 * i);
    MONOFOLD_UNROLL
    for (int i = 0; i < kKeyWords; ++i) {
      rank.words[PositionWords + i] = static_cast<uint32_t>(key >> 32 * i);
    }
    if constexpr (PositionWords == 0) {
      rank.words[0] = (key & kKeyMask) | (static_cast<uint32_t>(inverted) & ~kKeyMask);
    }
    return rank;
  }

  // The rank of the same value, so many places later.
  MONOFOLD_DEVICE static Rank moved(Rank rank, int64_t places) {
    if constexpr (PositionWords == 2) {
      const uint64_t inverted = rank.template part<0, 2>() - static_cast<uint64_t>(places);
      rank.words[0] = static_cast<uint32_t>(inverted);
      rank.words[1] = static_cast<uint32_t>(inverted >> 32);
    } else {
      rank.words[0] -= static_cast<uint32_t>(places);
    }
    return rank;
  }

  MONOFOLD_DEVICE static int64_t position(const Rank& rank) {
    if constexpr (PositionWords == 0) {
      return ~rank.words[0] & ~kKeyMask;
    } else {
      return static_cast<int64_t>(~rank.template part<0, PositionWords>());
    }
  }

  // The element as a result. A key forgets the sign of a zero, which is read from the sequence.
  MONOFOLD_DEVICE static T value(const Rank& rank, const char* sequence, int64_t stride) {
    const Key key = rank.template part<PositionWords, kKeyWords>();
    if constexpr (kIsFloat<T>) {
      if ((key & kKeyMask) == kSign) {
        return *reinterpret_cast<const T*>(sequence + position(rank) * stride);
      }
      const auto x = bit_cast<Number>(((key & kSign) != 0 ? key ^ kSign : ~key) & kKeyMask);
      return convert_result<T>(Order::kLargest ? x : -x);
    } else {
      return static_cast<T>((key ^ kIntegerFlips) >> kFreeBits);
    }
  }

 private:
  static constexpr int kFreeBits = 8 * sizeof(Key) - top_k_key_bits(sizeof(T), kSame<T, float16>);
  static constexpr Key kKeyMask = ~Key{0} << kFreeBits;
  static constexpr Key kSign = ~(~Key{0} >> 1);
  static constexpr Key kIntegerFlips =
      (kIsUnsigned<T> || kSame<T, bool> ? 0 : kSign) ^ (Order::kLargest ? 0 : kKeyMask);
  static_assert(PositionWords > 0 || kFreeBits > 0);

  MONOFOLD_DEVICE static Key key_of(Number x) {
    if constexpr (kIsFloat<T>) {
      return Order::key_of(x);
    } else {
      return static_cast<Key>(x) << kFreeBits ^ kIntegerFlips;
    }
  }
};

}  // namespace monofold::detail::cuda
