// A stable radix sort of items by integer keys, the lowest digit first. It groups ids, and the
// entries of a sparse matrix that is converted.
#pragma once

#include <monofold/detail/plan/index_steps.hpp>

namespace monofold::detail {

inline constexpr int kSortDigitBits = 8;
// A thread for each value of a digit.
inline constexpr int kSortThreads = 1 << kSortDigitBits;
inline constexpr int kMaxSortPasses = 64 / kSortDigitBits;
// How many keys a thread loads at once to count their digits.
inline constexpr int kCountedKeys = 8;

MONOFOLD_INLINE constexpr int sorted_per_thread(int key_bytes, int item_bytes) {
  return 128 / (key_bytes + max(item_bytes, 4));
}

struct SortKeys {
  Integers ids;
  int64_t count;
  IdRange range;
  uint64_t highest;  // the key of an id that the range does not hold

  MONOFOLD_INLINE uint64_t key_of(int64_t id) const {
    return range.holds(id) ? static_cast<uint64_t>(id) : highest;
  }
};

struct DigitCounting {
  SortKeys keys;
  int passes;
  int digit_bits;
  uint64_t* counts;    // zeros, kSortThreads for each pass
  Findings* findings;  // null unless the ids are checked
};

struct SortPass {
  SortKeys keys;
  Positions items;
  int number;
  int digit_bits;
  const uint64_t* digit_counts;
  // For each tile and digit. Zeros before the first pass; each pass tags its own words.
  uint64_t* look_back;
  void* sorted_keys;  // or null
  void* sorted_items;
};

}  // namespace monofold::detail
