// A thread group's search for the k best of a stream of ranks. Ranks at or above a threshold are
// collected in shared memory. When there are too many, a search raises the threshold and drops
// the rest. The threshold never exceeds the k-th best rank.
#pragma once

#include <monofold/detail/top_k/group.cuh>

namespace monofold::detail::cuda {

// All threads of the group call every method. Between calls they all see the same ranks, of which
// there are never more than `Slots` for each thread.
template <class Rank, class Group, int Slots>
class Selection {
 public:
  // `ranks` has room for tiling.max_candidates, and kTopKMaxUnroll more for each thread.
  MONOFOLD_DEVICE Selection(const TopKTiling& tiling, Rank* ranks)
      : tiling_(tiling), ranks_(ranks) {}

  MONOFOLD_DEVICE int size() const { return size_; }
  MONOFOLD_DEVICE const Rank& operator[](int i) const { return ranks_[i]; }

  // Replaces the ranks with at most tiling.kept of `count` others, among them their k best.
  // load(first) gives each thread Unroll of those from `first` on, with zeros past the end.
  // The threshold stays where it is, so the k-th best must be no worse than it was.
  template <int Unroll, class Load>
  MONOFOLD_DEVICE void select(int count, const Load& load) {
    static_assert(Unroll <= kTopKMaxUnroll);
    size_ = 0;
    Group::sync();
    const int step = Unroll * Group::count();
    MONOFOLD_NO_UNROLL
    for (int first = 0; first < count; first += step) {
      const Array<Rank, Unroll> ranks = load(first);
      if (tiling_.kept < kWarpSize) raise_threshold_in_warp(ranks);
      offer(ranks);
      const bool is_last = first + step >= count;
      if (size_ > (is_last ? tiling_.kept : tiling_.max_candidates)) {
        narrow(is_last ? tiling_.kept : (3 * tiling_.kept + tiling_.max_candidates) / 4);
      }
    }
    Group::sync();
  }

 private:
  static constexpr int kWords = sizeof(Rank) / sizeof(uint32_t);

  // Appends those that reach the threshold. No thread writes before all have come here.
  template <int Count>
  MONOFOLD_DEVICE void offer(const Array<Rank, Count>& ranks) {
    Array<uint32_t, Count> takers;
    int in_warp = 0;
    MONOFOLD_UNROLL
    for (int i = 0; i < Count; ++i) {
      takers[i] = ballot(!(ranks[i] < threshold_));
      in_warp += count_ones(takers[i]);
    }
    const auto places = group_.places_for(in_warp);
    int place = size_ + places.first;
    size_ += places.count;
    if (in_warp == 0) return;
    if constexpr (!Group::kIsBlock) sync_warp();
    const uint32_t earlier = (1U << lane_index()) - 1;
    MONOFOLD_UNROLL
    for (int i = 0; i < Count; ++i) {
      if ((takers[i] >> lane_index() & 1) != 0)
        ranks_[place + count_ones(takers[i] & earlier)] = ranks[i];
      place += count_ones(takers[i]);
    }
  }

  // The k-th highest of the lanes' best ranks is a valid threshold. For a small k it is quick to
  // find, and often so tight that no search is needed.
  template <int Count>
  MONOFOLD_DEVICE void raise_threshold_in_warp(const Array<Rank, Count>& ranks) {
    Rank mine{};
    for (const Rank& rank : ranks.items) mine = max(mine, rank);
    if (count_ones(ballot(!(mine < threshold_))) <= tiling_.kept) return;
    MONOFOLD_NO_UNROLL
    for (int i = 0; i < tiling_.k; ++i) {
      bool is_highest = true;
      MONOFOLD_UNROLL
      for (int word = kWords - 1; word >= 0; --word) {
        threshold_.words[word] = warp_max(is_highest ? mine.words[word] : 0);
        is_highest = is_highest && mine.words[word] == threshold_.words[word];
      }
      if (is_highest) mine = {};
    }
  }

  // Leaves at most `limit` ranks.
  MONOFOLD_DEVICE void narrow(int limit) {
    Group::sync();
    Rank found{};
    search<kWords - 1>(found, 0, size_, limit);
    threshold_ = max(threshold_, found);
    // Each round writes only to places that have been read.
    const int count = size_;
    size_ = 0;
    MONOFOLD_NO_UNROLL
    for (int first = 0; first < count; first += kTopKMaxUnroll * Group::count()) {
      Array<Rank, kTopKMaxUnroll> ranks;
      MONOFOLD_UNROLL
      for (int i = 0; i < kTopKMaxUnroll; ++i) {
        const int at = first + i * Group::count() + Group::index();
        ranks[i] = at < count ? ranks_[at] : Rank{};
      }
      offer(ranks);
    }
  }

  // Finds one word of a threshold that k to `limit` ranks reach, and the lower ones if that word
  // ties. `above` ranks are better than the higher words already, and `reach_low` reach them.
  template <int Word>
  MONOFOLD_DEVICE void search(Rank& found, int above, int reach_low, int limit) {
    Array<uint32_t, Slots> keys;  // 0 reaches no pivot
    uint32_t low = ~0U;
    uint32_t high = 0;
    MONOFOLD_UNROLL
    for (int i = 0; i < Slots; ++i) {
      const int at = i * Group::count() + Group::index();
      bool counts = at < size_;
      MONOFOLD_UNROLL
      for (int w = Word + 1; w < kWords; ++w)
        counts = counts && ranks_[at].words[w] == found.words[w];
      keys[i] = counts ? ranks_[at].words[Word] : 0;
      if (counts) low = min(low, keys[i]);
      high = max(high, keys[i]);
    }
    low = ~group_.largest(~low);
    high = group_.largest(high);
    int above_high = above;
    // Floats are dense near 0, and the threshold is seldom more than a few binades under the best.
    uint32_t step = min((high - low) / 2, Word == kWords - 1 ? tiling_.first_step : ~0U);
    MONOFOLD_NO_UNROLL
    while (low < high) {
      const uint32_t pivot = high - step;
      const int between = reach_low - above_high;
      // Each borrow takes one off.
      uint32_t mine = Slots;
      MONOFOLD_UNROLL
      for (int i = 0; i < Slots; ++i)
        mine += static_cast<uint32_t>((uint64_t{keys[i]} - pivot) >> 32);
      const int reach = above + static_cast<int>(group_.sum(mine));
      if (reach < tiling_.k) {
        high = pivot - 1;
        above_high = reach;
      } else {
        found.words[Word] = low = pivot;
        reach_low = reach;
        if (reach <= limit) return;
      }
      // It interpolates for as long as that rules out a fair share, and else halves the range.
      const bool interpolates = 4 * (reach_low - above_high) <= 3 * between;
      const float share = rough_quotient(static_cast<float>(tiling_.k + limit - 2 * above_high),
                                         static_cast<float>(2 * (reach_low - above_high)));
      const auto guess = static_cast<uint32_t>(min(share, 0.99F) * static_cast<float>(high - low));
      step = interpolates ? min(guess, high - low - 1) : (high - low) / 2;
    }
    found.words[Word] = low;
    if constexpr (Word > 0) search<Word - 1>(found, above_high, reach_low, limit);
  }

  const TopKTiling& tiling_;
  Group group_;
  Rank* ranks_;
  Rank threshold_{{1}};  // none of the k best is under it; warps may differ
  int size_ = 0;
};

}  // namespace monofold::detail::cuda
