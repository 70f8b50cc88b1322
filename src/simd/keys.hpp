// Reads elements as top_k's keys, and lists those that may be among the best.
#pragma once

#include "simd/memory.hpp"

namespace monofold::detail::cpu::simd {

// Types of one size and kind share their code, and differ in their KeyCode, as the modes do.
template <int Size, bool Float>
class Keys {
 public:
  using Key = If<Size == 8, int64_t, int32_t>;
  using V = Vector<Key>;

  explicit Keys(const KeyCode& code)
      : flips_(splat(static_cast<Key>(code.flips))),
        largest_(splat(static_cast<Key>(code.largest << kShift))) {}

  V at(const char* first) const {
    V bits;
    if constexpr (Size == 2) {
      Halves halves;
      __builtin_memcpy(&halves, first, sizeof(halves));
      bits = bit_cast<V>(zero_extend(halves) << kShift);
    } else {
      bits = load<Key>(first);
    }
    if constexpr (!Float) return bits ^ flips_;
    const V magnitude = bits & highest<Key>();
    const V negative = (bits ^ flips_) < 0;
    return magnitude > largest_ ? splat(highest<Key>()) : (magnitude ^ negative) - negative;
  }

  [[gnu::flatten]] static int filter(const char* elements, int length, uint32_t place,
                                     const KeyCode& code, Candidates& list) {
    constexpr int kWidth = kLanes<Key>;
    const Keys reader(code);
    const V least = splat(static_cast<Key>(list.least));
    auto* next = static_cast<Candidate<Key>*>(list.first) + list.count;
    const auto* const limit = static_cast<Candidate<Key>*>(list.first) + list.limit;
    int done = 0;
    for (; done < length && next < limit; done += kFilterStep) {
      const char* from = elements + int64_t{done} * Size;
      prefetch_lines(from, kPageBytes / 2, kFilterStep * Size);
      uint64_t hits = ~uint64_t{0};
      char last[kFilterStep * Size];
      if (const int rest = length - done; rest < kFilterStep) [[unlikely]] {
        __builtin_memset(last, 0, sizeof(last));
        __builtin_memcpy(last, from, static_cast<std::size_t>(rest) * Size);
        from = last;
        hits >>= kFilterStep - rest;
      }
      Key keys[kFilterStep];
      V all_miss = ~V{};
#pragma GCC unroll 8
      for (int i = 0; i < kFilterStep; i += kWidth) {
        const V own = reader.at(from + i * Size);
        store(keys + i, own);
        all_miss &= own < least;
      }
      if (true_lanes(all_miss) == (1U << kWidth) - 1) continue;
#pragma GCC unroll 8
      for (int i = 0; i < kFilterStep; i += kWidth) {
        hits &= ~(uint64_t{true_lanes(load<Key>(keys + i) < least)} << i);
      }
      for (; hits != 0; hits &= hits - 1) {
        const int i = __builtin_ctzll(hits);
        *next++ = {keys[i], place + static_cast<uint32_t>(done + i)};
      }
    }
    list.count = static_cast<int>(next - static_cast<Candidate<Key>*>(list.first));
    return min(done, length);
  }

 private:
  static constexpr int kShift = 8 * (sizeof(Key) - Size);

  V flips_;
  V largest_;
};

}  // namespace monofold::detail::cpu::simd
