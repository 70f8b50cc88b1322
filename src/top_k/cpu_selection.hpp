// The k best of a stream of elements. Those that beat a threshold are listed. When the list is
// full, a radix select raises the threshold, and in the end a radix sort ranks what is left.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/core/numbers.hpp>

#include <algorithm>
#include <type_traits>
#include <utility>

#include "simd/table.hpp"

namespace monofold::detail::cpu {

template <class Key>
class Selection {
  using Distance = std::make_unsigned_t<Key>;

 public:
  using Candidate = monofold_simd::Candidate<Key>;

  static constexpr int room_for(int k) { return limit_for(k) + monofold_simd::kFilterStep; }

  Selection() = default;
  Selection(Candidate* room, int k) : list_{room, 0, limit_for(k), lowest<Key>()}, k_(k) {}

  // Among equal keys the first wins, so the elements must come in the order of their places.
  void offer(monofold_simd::Filter filter, const monofold_simd::KeyCode& code, const char* elements,
             int size, int length, uint32_t place) {
    for (int done = 0; done < length && !is_settled_;) {
      done += filter(elements + int64_t{done} * size, length - done,
                     place + static_cast<uint32_t>(done), code, list_);
      if (list_.count >= list_.limit) trim();
    }
  }

  // The k best come first, the best before the others. `spare` has as much room as the list.
  const Candidate* finish(Candidate* spare) {
    if (list_.count > max(enough(), kMaxInserted)) trim();
    list_.count <= kMaxInserted ? insert_each(first(), list_.count, k_)
                                : sort(first(), list_.count, spare);
    return first();
  }

 private:
  static constexpr int kMaxInserted = 24;
  static constexpr int kMaxDigitBits = 11;

  static constexpr int limit_for(int k) { return 3 * k + 64; }

  // A trim that leaves so many is not worth refining.
  int enough() const { return k_ + k_ / 4 + 4; }
  Candidate* first() const { return static_cast<Candidate*>(list_.first); }

  static int bits_of(uint64_t x) { return 64 - __builtin_clzll(x | 1); }
  static Distance below(Key best, Key key) {
    return static_cast<Distance>(best) - static_cast<Distance>(key);
  }

  struct Bounds {
    Key best;
    Distance spread;
  };

  static Bounds bounds_of(const Candidate* candidates, int count) {
    Key best = lowest<Key>();
    Key worst = highest<Key>();
    for (int i = 0; i < count; ++i) {
      best = max(best, candidates[i].key);
      worst = min(worst, candidates[i].key);
    }
    return {best, below(best, worst)};
  }

  // Narrows down the range of keys that has the k-th best, and drops what is below it.
  void trim() {
    Candidate* candidates = first();
    const int count = list_.count;
    const int digit_bits = clamp(bits_of(count) - 2, 5, kMaxDigitBits);
    auto [top, spread] = bounds_of(candidates, count);
    int better = 0;  // than the range
    int within = count;
    while (spread > 0 && better + within > enough()) {
      const int shift = max(bits_of(spread) - digit_bits, 0);
      const auto last = static_cast<int>(spread >> shift);
      // Keys outside the range are counted in a few more places, so that they do not queue.
      int counts[(1 << kMaxDigitBits) + 4];
      std::fill_n(counts, last + 5, 0);
      for (int i = 0; i < count; ++i) {
        const Distance distance = below(top, candidates[i].key);
        const bool is_within = (distance <= spread) & (candidates[i].key <= top);
        const int outside = last + 1 + (i & 3);
        ++counts[outside ^ ((outside ^ static_cast<int>(distance >> shift)) & -int{is_within})];
      }
      int digit = 0;
      for (; better + counts[digit] < k_; ++digit) better += counts[digit];
      within = counts[digit];
      const Distance skipped = static_cast<Distance>(digit) << shift;
      top = static_cast<Key>(static_cast<Distance>(top) - skipped);
      spread = min<Distance>(spread - skipped, (Distance{1} << shift) - 1);
    }
    // Of equal keys, only as many as are needed stay.
    const auto threshold = static_cast<Key>(static_cast<Distance>(top) - spread);
    int ties = spread == 0 ? k_ - better : count;
    int kept = 0;
    for (int i = 0; i < count; ++i) {
      const Candidate candidate = candidates[i];
      candidates[kept] = candidate;
      kept += candidate.key == threshold ? ties-- > 0 : candidate.key > threshold;
    }
    list_.count = kept;
    is_settled_ = threshold == highest<Key>();
    list_.least = threshold + Key{!is_settled_};
  }

  // Stable. Two digits of the distance from the best settle all but a few near ties.
  static void sort(Candidate* candidates, int count, Candidate* spare) {
    if (count <= kMaxInserted) return insert_each(candidates, count, count);
    const auto [best, spread] = bounds_of(candidates, count);
    const int digit_bits = min(min(bits_of(count), kMaxDigitBits), (bits_of(spread) + 1) / 2);
    const int shift = max(bits_of(spread) - 2 * digit_bits, 0);
    const auto prefix = [&, best = best](const Candidate& candidate) {
      return static_cast<int>(below(best, candidate.key) >> shift);
    };
    sort_by_digits(candidates, count, spare, digit_bits, prefix);
    for (int i = 1; shift > 0 && i < count; ++i) {
      if (candidates[i].key <= candidates[i - 1].key) continue;
      const int own = prefix(candidates[i]);
      int begin = i - 1;
      while (begin > 0 && prefix(candidates[begin - 1]) == own) --begin;
      while (i + 1 < count && prefix(candidates[i + 1]) == own) ++i;
      sort(candidates + begin, i + 1 - begin, spare);
    }
  }

  template <class Prefix>
  [[gnu::noinline]] static void sort_by_digits(Candidate* candidates, int count, Candidate* spare,
                                               int digit_bits, const Prefix prefix) {
    const int mask = (1 << digit_bits) - 1;
    uint16_t low[1 << kMaxDigitBits];
    uint16_t high[1 << kMaxDigitBits];
    std::fill_n(low, mask + 1, 0);
    std::fill_n(high, mask + 1, 0);
    for (int i = 0; i < count; ++i) {
      const int digits = prefix(candidates[i]);
      ++low[digits & mask];
      ++high[digits >> digit_bits];
    }
    for (int digit = 0, lows = 0, highs = 0; digit <= mask; ++digit) {
      lows += std::exchange(low[digit], static_cast<uint16_t>(lows));
      highs += std::exchange(high[digit], static_cast<uint16_t>(highs));
    }
    for (int i = 0; i < count; ++i) spare[low[prefix(candidates[i]) & mask]++] = candidates[i];
    for (int i = 0; i < count; ++i) candidates[high[prefix(spare[i]) >> digit_bits]++] = spare[i];
  }

  // Only the k best end up in order.
  static void insert_each(Candidate* candidates, int count, int k) {
    for (int i = 1; i < count; ++i) {
      const Candidate candidate = candidates[i];
      int place = min(i, k);
      for (; place > 0 && candidates[place - 1].key < candidate.key; --place) {
        candidates[place] = candidates[place - 1];
      }
      candidates[place] = candidate;
    }
  }

  monofold_simd::Candidates list_;
  int k_;
  bool is_settled_ = false;  // no key can beat the threshold
};

}  // namespace monofold::detail::cpu
