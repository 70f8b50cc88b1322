// The k best of a row, with few branches that depend on its elements.
//
// The row is split into about 2k interleaved groups. The k-th best of their maxima is a threshold
// that at least k elements reach, and usually not many more. Those are collected, and ranked by
// counting.
#pragma once

#include "simd/keys.hpp"

namespace monofold::detail::cpu::simd {

template <int Size, bool Float>
class TopK {
  using Key = typename Keys<Size, Float>::Key;
  using V = Vector<Key>;
  static constexpr int kWidth = kLanes<Key>;
  // The maxima of so many runs of vectors are kept, so that most of a row is read only once.
  static constexpr int kMaxRuns = 512;

  static constexpr int max_candidates(int k) { return 4 * k + 32; }

 public:
  [[gnu::flatten]] static bool select(const char* elements, int length, int k, const KeyCode& code,
                                      int* places) {
    TopK row(elements, length, code);
    row.find_maxima();
    if (!row.collect(row.find_threshold(k), max_candidates(k))) return false;
    row.rank(k, places);
    return true;
  }

 private:
  TopK(const char* elements, int length, const KeyCode& code)
      : elements_(elements),
        length_(length),
        vectors_(length / kWidth),
        run_(ceil_div(vectors_, kMaxRuns)),
        reader_(code) {}

  V keys_at(int place) const { return reader_.at(elements_ + int64_t{place} * Size); }

  // The vector that ends the row has this many lanes that the one before had too.
  int repeated_lanes() const { return kWidth - length_ % kWidth; }

  void find_maxima() {
    constexpr int kVectorsInLine = kCacheLine / (Size * kWidth);
    int runs = 0;
    for (int i = 0; i < vectors_; ++runs) {
      V best = splat(lowest<Key>());
      for (const int end = min(i + run_, vectors_); i < end; ++i) {
        if (i % kVectorsInLine == 0) prefetch<1>(elements_ + int64_t{i} * kWidth * Size);
        best = greater_or_second(best, keys_at(i * kWidth));
      }
      maxima_[runs] = best;
    }
    runs_ = runs;
    maxima_[runs] =
        lane_numbers<Key>() < repeated_lanes() ? splat(lowest<Key>()) : keys_at(length_ - kWidth);
  }

  Key find_threshold(int k) const {
    const int vectors = ceil_div(2 * k, kWidth);
    Key groups[2 * kMaxSelected];
    for (int i = 0; i < vectors; ++i) {
      V best = splat(lowest<Key>());
      for (int run = i; run <= runs_; run += vectors) best = greater_or_second(best, maxima_[run]);
      store(groups + i * kWidth, best);
    }
    V thresholds = splat(lowest<Key>());
    for (int i = 0; i < vectors; ++i) {
      const V own = load<Key>(groups + i * kWidth);
      V worse{};
      for (int j = 0; j < vectors * kWidth; j += kWidth) {
        for_each_index<kWidth>([&]<int I>(Index<I>) { worse -= own > groups[j + I]; });
      }
      thresholds = worse > vectors * kWidth - k ? thresholds : greater_or_second(thresholds, own);
    }
    Key threshold = thresholds[0];
    for_each_index<kWidth>(
        [&]<int I>(Index<I>) { threshold = max<Key>(threshold, thresholds[I]); });
    return threshold;
  }

  // Lists the elements that reach the threshold, in the order of their places.
  bool collect(Key threshold, int most) {
    constexpr unsigned kAllLanes = (1U << kWidth) - 1;
    const auto reaching = [&](V keys) { return true_lanes(keys < threshold) ^ kAllLanes; };
    int count = 0;
    const auto take = [&](int place, unsigned allowed) {
      const V keys = keys_at(place);
      for (unsigned lanes = reaching(keys) & allowed; lanes != 0; lanes &= lanes - 1, ++count) {
        keys_[count] = keys[__builtin_ctz(lanes)];
        places_[count] = place + __builtin_ctz(lanes);
      }
    };
    int hits[kMaxRuns];
    int hit_count = 0;
    for (int run = 0; run < runs_; ++run) {
      hits[hit_count] = run * run_;
      hit_count += reaching(maxima_[run]) != 0 ? 1 : 0;
    }
    for (int hit = 0; hit < hit_count; ++hit) {
      for (int i = hits[hit], end = min(i + run_, vectors_); i < end; ++i) {
        take(i * kWidth, kAllLanes);
        if (count > most) return false;
      }
    }
    take(length_ - kWidth, kAllLanes << repeated_lanes());
    store(keys_ + count, V{});
    count_ = count;
    return true;
  }

  void rank(int k, int* places) const {
    for (int first = 0; first < count_; first += kWidth) {
      const V own = load<Key>(keys_ + first);
      V numbers = lane_numbers<Key>() + first;
      V ranks{};
      // An earlier key also precedes its equals.
      for (int j = 0; j < count_; ++j, numbers -= 1) {
        ranks -= (own < keys_[j]) | ((own == keys_[j]) & (numbers > 0));
      }
      for (int lane = 0; lane < min(kWidth, count_ - first); ++lane) {
        places[min<Key>(ranks[lane], k)] = places_[first + lane];
      }
    }
  }

  const char* elements_;
  int length_;
  int vectors_;
  int run_;
  Keys<Size, Float> reader_;
  int runs_;
  int count_;
  V maxima_[kMaxRuns + 1];  // and those of the elements after the last whole vector
  Key keys_[max_candidates(kMaxSelected) + 2 * kWidth];
  int places_[max_candidates(kMaxSelected) + 2 * kWidth];
};

}  // namespace monofold::detail::cpu::simd
