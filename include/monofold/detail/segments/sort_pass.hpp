// One pass of a stable radix sort, the lowest digit first. It orders ids, and the entries of a
// sparse matrix that is converted.
#pragma once

#include <monofold/detail/plan/index_steps.hpp>

namespace monofold::detail {

inline constexpr int kSortDigitBits = 8;
inline constexpr int kSortDigits = 1 << kSortDigitBits;
inline constexpr int kSortWarps = 4;

struct SortPass {
  // The first pass looks each key up at its position. Later ones find it beside that.
  Integers keys;
  Positions positions;
  bool is_first;
  int64_t count;
  int64_t bound;
  int shift;

  Integers sorted_keys;  // the last pass has none
  Integers sorted_positions;

  // On a GPU a warp takes a tile. For each digit, and then each tile: how many elements there are,
  // and once that has been scanned, where they go.
  int64_t tile_length;
  int64_t tiles;
  int64_t* places;

  MONOFOLD_INLINE int64_t key(int64_t i) const {
    return keys.under(bound, is_first ? positions[i] : i);
  }

  MONOFOLD_INLINE int digit(int64_t key) const {
    return static_cast<int>(key >> shift & (kSortDigits - 1));
  }

  MONOFOLD_INLINE void move(int64_t i, int64_t key, int64_t place) const {
    if (sorted_keys.data != nullptr) sorted_keys.set(place, key);
    sorted_positions.set(place, positions[i]);
  }
};

}  // namespace monofold::detail
