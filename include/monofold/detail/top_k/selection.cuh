// A thread group's search for the k best of a stream of ranks. Ranks at or above a threshold are
// collected in shared memory. When there are too many, a radix select raises the threshold and
// drops the rest. The threshold never exceeds the k-th best rank.
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/top_k/tilings.hpp>

namespace monofold::detail::cuda {

// The threads of a block, or of one warp.
template <bool WholeBlock>
struct ThreadGroup {
  MONOFOLD_DEVICE static int index() { return WholeBlock ? thread_index() : lane_index(); }
  MONOFOLD_DEVICE static int count() { return WholeBlock ? block_size() : kWarpSize; }
  MONOFOLD_DEVICE static void sync() { WholeBlock ? sync_block() : sync_warp(); }
  MONOFOLD_DEVICE static bool in_first_warp() { return !WholeBlock || warp_index() == 0; }

  // Calls visit(i) for this thread's share of 0 to end - 1.
  template <class Visit>
  MONOFOLD_DEVICE static void share(int end, const Visit& visit) {
    MONOFOLD_NO_UNROLL
    for (int i = index(); i < end; i += count()) visit(i);
  }
};

// All threads of the group call every method. Between calls they all see the same ranks.
template <class Rank, class Group>
class Selection {
 public:
  // `ranks` has room for tiling.max_candidates, and kTopKMaxUnroll more for each thread.
  MONOFOLD_DEVICE Selection(const TopKTiling& tiling, void* counters, Rank* ranks)
      : tiling_(tiling), shared_(*static_cast<Counters*>(counters)), ranks_(ranks) {
    if (Group::in_first_warp()) shared_.bins[lane_index()] = {};
  }

  MONOFOLD_DEVICE int size() const { return size_; }
  MONOFOLD_DEVICE const Rank& operator[](int i) const { return ranks_[i]; }

  // Replaces the ranks with at most tiling.kept of `count` others, among them their k best.
  // load(first) gives each thread Unroll of those from `first` on, with zeros past the end.
  // The threshold stays where it is, so the k-th best must be no worse than it was.
  template <int Unroll, class Load>
  MONOFOLD_DEVICE void select(int count, const Load& load) {
    static_assert(Unroll <= kTopKMaxUnroll);
    if (Group::index() == 0) shared_.size = 0;
    size_ = 0;
    Group::sync();
    const int step = Unroll * Group::count();
    MONOFOLD_NO_UNROLL
    for (int first = 0; first < count; first += step) {
      const Array<Rank, Unroll> ranks = load(first);
      if (tiling_.kept < kWarpSize) raise_threshold_in_warp(ranks);
      for (const Rank& rank : ranks.items) offer(rank);
      agree_on_size();
      if (size_ > (first + step < count ? tiling_.max_candidates : tiling_.kept)) narrow();
    }
  }

  // A bitonic sort whose every exchange puts the better rank first, so that the missing ones up to
  // a power of two would never move.
  MONOFOLD_DEVICE void sort() {
    for (int half = 1; half < size_; half *= 2) {
      for (int distance = half; distance > 0; distance /= 2) {
        const int flips = distance == half ? 2 * half - 1 : distance;
        Group::share(tiling_.kept / 2, [&](int pair) {
          const int first = 2 * pair - (pair & (distance - 1));
          if ((first ^ flips) >= size_) return;
          const Rank a = ranks_[first];
          const Rank b = ranks_[first ^ flips];
          if (a < b) {
            ranks_[first] = b;
            ranks_[first ^ flips] = a;
          }
        });
        // Over short distances, a warp meets only ranks of its own.
        const int next = distance > 1 ? distance / 2 : 2 * half;
        max(distance, next) > kWarpSize ? Group::sync() : sync_warp();
      }
    }
    Group::sync();
  }

 private:
  static constexpr int kWords = sizeof(Rank) / sizeof(uint32_t);
  static constexpr int kDigits = 256;
  static constexpr int kLaneDigits = kDigits / kWarpSize;

  // The next byte of the k-th best rank.
  struct alignas(16) Cut {
    int digit;
    int above;   // how many ranks are better for what is known of it
    int within;  // how many share that
  };

  struct alignas(16) LaneBins {
    int counts[kLaneDigits];
  };

  struct Counters {
    LaneBins bins[kWarpSize];  // the highest digit's first; zeros between passes
    Cut cut;
    bool varies[sizeof(Rank)];
    int size;
  };
  static_assert(sizeof(Counters) <= kTopKCounterBytes);

  MONOFOLD_DEVICE void offer(const Rank& rank) {
    if (!(rank < threshold_)) ranks_[fetch_add(&shared_.size, 1)] = rank;
  }

  MONOFOLD_DEVICE void agree_on_size() {
    Group::sync();
    size_ = shared_.size;
    Group::sync();
  }

  // The k-th highest of the lanes' best ranks is a valid threshold. For a small k it is quick to
  // find, and often so tight that no radix select is needed.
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

  MONOFOLD_DEVICE void narrow() {
    if (Group::index() == 0) shared_.size = 0;
    threshold_ = max(threshold_, find_threshold());
    // Each round writes only to places that have been read.
    MONOFOLD_NO_UNROLL
    for (int first = 0; first < size_; first += Group::count()) {
      const Rank rank = first + Group::index() < size_ ? ranks_[first + Group::index()] : Rank{};
      Group::sync();
      offer(rank);
    }
    agree_on_size();
  }

  // Closes in on the k-th best rank a byte at a time, until few enough are at or above that prefix.
  MONOFOLD_DEVICE Rank find_threshold() {
    const Rank sample = ranks_[0];
    find_varying_bytes(sample);
    Rank low{};
    Rank high;
    for (uint32_t& word : high.words) word = ~0U;
    Cut cut{0, 0, size_};
    MONOFOLD_NO_UNROLL
    for (int place = sizeof(Rank) - 1; cut.above + cut.within > tiling_.kept; --place) {
      cut.digit = sample.byte(place);
      if (shared_.varies[place]) {
        Group::share(size_, [&](int i) {
          const Rank rank = ranks_[i];
          if (rank < low || high < rank) return;
          fetch_add(reinterpret_cast<int*>(shared_.bins) + (kDigits - 1 - rank.byte(place)), 1);
        });
        Group::sync();
        if (Group::in_first_warp()) find_cut(cut.above);
        Group::sync();
        cut = shared_.cut;
      }
      low.flip_in_byte(place, cut.digit);
      high.flip_in_byte(place, kDigits - 1 - cut.digit);
    }
    return low;
  }

  // Tied values differ only in their last bytes, and those that all ranks share need no pass.
  MONOFOLD_DEVICE void find_varying_bytes(const Rank& sample) {
    if (Group::index() < kWords * 4) shared_.varies[Group::index()] = false;
    Rank differences{};
    Group::share(size_, [&](int i) {
      const Rank rank = ranks_[i];
      MONOFOLD_UNROLL
      for (int w = 0; w < kWords; ++w) differences.words[w] |= rank.words[w] ^ sample.words[w];
    });
    Group::sync();
    MONOFOLD_UNROLL
    for (int place = 0; place < kWords * 4; ++place) {
      if (differences.byte(place) != 0) shared_.varies[place] = true;
    }
    Group::sync();
  }

  MONOFOLD_DEVICE void find_cut(int above) {
    const LaneBins bins = shared_.bins[lane_index()];
    shared_.bins[lane_index()] = {};
    int mine = 0;
    for (const int count : bins.counts) mine += count;
    int through_mine = mine;
    MONOFOLD_UNROLL
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const int earlier = shuffle(through_mine, (lane_index() - distance) & (kWarpSize - 1));
      if (lane_index() >= distance) through_mine += earlier;
    }
    above += through_mine - mine;
    if (above >= tiling_.k || above + mine < tiling_.k) return;
    // The last bin with fewer than k ranks above it.
    MONOFOLD_UNROLL
    for (int i = 0; i < kLaneDigits; ++i) {
      if (above < tiling_.k) {
        shared_.cut = {kDigits - 1 - lane_index() * kLaneDigits - i, above, bins.counts[i]};
      }
      above += bins.counts[i];
    }
  }

  const TopKTiling& tiling_;
  Counters& shared_;
  Rank* ranks_;
  Rank threshold_{{1}};  // none of the k best is under it; warps may differ
  int size_ = 0;
};

}  // namespace monofold::detail::cuda
