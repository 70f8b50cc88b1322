// How the operators that pick a best element rank them: NaN first, then by value, then by index.
#pragma once

#include <monofold/core/numbers.hpp>

namespace monofold::detail {

enum class Prefer { largest, smallest };
enum class Nans { first, skipped };

// The index of no element, which loses every tie. It comes out as -1.
inline constexpr int64_t kNoIndex = highest<int64_t>();
MONOFOLD_INLINE int64_t index_or_none(int64_t index) { return index == kNoIndex ? -1 : index; }

// The arithmetic type in which elements of type T are compared.
template <class T>
using Compared = If<kIsHalf<T>, float, If<(sizeof(T) < 4), int32_t, T>>;

template <class T, Prefer Direction, Nans Place = Nans::first>
struct Ranking {
  static constexpr bool kLargest = Direction == Prefer::largest;
  static constexpr bool kNansFirst = Place == Nans::first;
  static constexpr Bits<T> kSignBit = Bits<T>{1} << (8 * sizeof(T) - 1);

  MONOFOLD_INLINE static T worst() {
    if constexpr (kNansFirst) {
      return kLargest ? lowest<T>() : highest<T>();
    } else {
      return quiet_nan<T>();
    }
  }

  // Of two zeros, either.
  MONOFOLD_INLINE static T better(T a, T b) {
    if constexpr (kNansFirst) {
      return kLargest ? larger(a, b) : smaller(a, b);
    } else {
#ifdef __CUDA_ARCH__
      return kLargest ? ::fmax(a, b) : ::fmin(a, b);
#else
      return (kLargest ? a > b : a < b) || is_nan(b) ? a : b;
#endif
    }
  }

  MONOFOLD_INLINE static T worse(T a, T b) {
    static_assert(kNansFirst);
    return kLargest ? smaller(a, b) : larger(a, b);
  }

  MONOFOLD_INLINE static bool attains(T x, T best) {
    return x == best || (kNansFirst && is_nan(x));
  }

  // The index of `best`, which is better(a, b).
  MONOFOLD_INLINE static int64_t index_of(T best, T a, int64_t a_index, T b, int64_t b_index) {
    const bool a_wins = !attains(b, best) || (attains(a, best) && a_index < b_index);
    return a_wins ? a_index : b_index;
  }

  // An unsigned number that is larger for a better element, and equal for two that tie.
  MONOFOLD_INLINE static Bits<T> key_of(T x) {
    if constexpr (kIsFloat<T>) {
      // Either operation turns -0 into +0.
      const auto bits = bit_cast<Bits<T>>(kLargest ? x + T{0} : T{0} - x);
      const Bits<T> negative = 0 - (bits >> (8 * sizeof(T) - 1));
      const Bits<T> key = bits ^ (negative | kSignBit);
#ifdef __CUDA_ARCH__
      // A GPU's float sums give only the NaN 0x7fffffff, which has the highest key as it is.
      if constexpr (kNansFirst && kSame<T, float>) return key;
#endif
      return is_nan(x) ? (kNansFirst ? ~Bits<T>{0} : 0) : key;
    } else {
      return static_cast<Bits<T>>(x) ^ static_cast<Bits<T>>(worst());
    }
  }

  // An element that has the key.
  MONOFOLD_INLINE static T value_of(Bits<T> key) {
    if constexpr (kIsFloat<T>) {
      const auto x = bit_cast<T>((key & kSignBit) != 0 ? key ^ kSignBit : ~key);
      return kLargest ? x : -x;
    } else {
      return static_cast<T>(key ^ static_cast<Bits<T>>(worst()));
    }
  }

  // The lowest index among the lanes that have the best key. See fold_warp in core/operator.hpp.
  template <class Maximum>
  MONOFOLD_INLINE static int64_t first_index(bool has_best, int64_t index, Maximum maximum) {
    return static_cast<int64_t>(~maximum(has_best ? ~static_cast<uint64_t>(index) : 0));
  }

  // The first place of `best` in the run. Whatever follows that place does not matter.
  template <int N>
  MONOFOLD_INLINE static int find(T best, const Array<T, N>& run) {
    int place = N - 1;
    if (kNansFirst && is_nan(best)) [[unlikely]] {
      MONOFOLD_UNROLL
      for (int i = N - 2; i >= 0; --i) place = is_nan(run[i]) ? i : place;
    } else {
      MONOFOLD_UNROLL
      for (int i = N - 2; i >= 0; --i) place = run[i] == best ? i : place;
    }
    return place;
  }
};

}  // namespace monofold::detail
