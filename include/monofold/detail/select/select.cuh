// Finds the key of some rank in each sequence, and the next one.
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/select/sources.cuh>

namespace monofold::detail::cuda {

// A thread sorts its sequence's keys in registers.
template <class Source, int Length>
struct SelectShort {
  using Arguments = typename Source::Arguments;
  using Key = typename Source::Key;
  static constexpr int kMaxThreads = kSelectThreads / 2;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const int64_t sequence = int64_t{block_index()} * kMaxThreads + thread_index();
    if (sequence >= call.arrays.layout.kept.count) return;
    const Source source(call, sequence, 0);
    Key keys[Length];
    int count = 0;
    bool has_nan = false;
    MONOFOLD_UNROLL
    for (int i = 0; i < Length; ++i) {
      keys[i] = ~Key{0};
      if (i >= call.arrays.layout.folded.count) continue;
      const auto x = source.fetch(i);
      has_nan |= source.kind(x) == KeyKind::nan;
      if (source.kind(x) == KeyKind::present) keys[i] = source.key(x), ++count;
    }
    // A bitonic network.
    MONOFOLD_UNROLL
    for (int size = 2; size <= Length; size *= 2) {
      MONOFOLD_UNROLL
      for (int gap = size / 2; gap > 0; gap /= 2) {
        MONOFOLD_UNROLL
        for (int i = 0; i < Length; ++i) {
          const int other = i ^ (gap == size / 2 ? size - 1 : gap);
          const Key least = min(keys[i], keys[other]);
          if (i < other) keys[other] = max(keys[i], keys[other]), keys[i] = least;
        }
      }
    }
    MONOFOLD_NO_UNROLL
    for (int goal = 0; goal < call.tiling.goals; ++goal) {
      const Source own(call, sequence, goal);
      const auto rank = static_cast<int>(own.rank(count, has_nan));
      Selected<Key> found{keys[0], keys[0], rank};
      MONOFOLD_UNROLL
      for (int i = 0; i < Length; ++i) {
        if (i == rank) found.low = keys[i];
        if (i == rank + 1) found.high = keys[i];
      }
      MONOFOLD_UNROLL
      for (const Key key : keys) found.rank_among_equals -= key < found.low ? 1 : 0;
      own.finish(count, has_nan, found);
    }
  }
};

// A radix selection. Each pass counts the next digit of the keys that have the digits found so far,
// until one key has them. A last pass picks up that key and its successor.
//
// If it `IsSplit`, every launch goes through the same steps. It reads the counts that earlier ones
// have left, makes one pass, and ends.
template <class Source, bool IsSplit>
class Select {
 public:
  using Arguments = typename Source::Arguments;
  static constexpr int kMaxThreads = kSelectThreads;
  static constexpr int kMinBlocks = 3;

  MONOFOLD_DEVICE static void run(const Arguments& call) { Select(call).select(); }

 private:
  using Key = typename Source::Key;
  using Count = If<IsSplit, int64_t, int>;

  // Of one sequence.
  struct Search {
    Key prefix;
    Count rank;  // among the keys that have it
    Count within;
    Count count;
    bool has_nan;
    uint64_t nearest[2];  // complements of the distances to the key and to its successor
  };
  using Searches = Array<Search, kWarpSize>;

  MONOFOLD_DEVICE explicit Select(const Arguments& call)
      : call_(call),
        tiling_(call.tiling),
        threads_(block_size() / tiling_.strip),
        own_(tiling_.in_columns ? thread_index() & (tiling_.strip - 1) : thread_index() / threads_),
        goal_(static_cast<int>(block_index() % tiling_.goals)),
        strip_(block_index() / tiling_.goals / parts()) {}

  MONOFOLD_DEVICE int parts() const { return IsSplit && !is_last_launch() ? tiling_.parts : 1; }
  MONOFOLD_DEVICE bool is_last_launch() const { return tiling_.launch > tiling_.digits; }
  MONOFOLD_DEVICE int64_t sequence(int which) const { return strip_ * tiling_.strip + which; }
  MONOFOLD_DEVICE bool exists(int which) const {
    return sequence(which) < call_.arrays.layout.kept.count;
  }
  MONOFOLD_DEVICE static Search& search(int which) { return shared<Searches>()[which]; }
  MONOFOLD_DEVICE static int* bins(int which) {
    return reinterpret_cast<int*>(dynamic_shared()) + which * kSelectBins;
  }
  MONOFOLD_DEVICE uint64_t* totals(int which, int digit) const {
    return static_cast<uint64_t*>(call_.scratch.plain) +
           (sequence(which) * tiling_.goals + goal_) * shared_words(tiling_.digits) +
           digit * kSelectBins;
  }

  MONOFOLD_DEVICE void select() const {
    if (thread_index() < tiling_.strip) search(thread_index()) = {};
    int shift = tiling_.digits * kDigitBits;
    MONOFOLD_NO_UNROLL
    for (int digit = 0;; ++digit) {
      shift -= kDigitBits;
      if (!IsSplit || digit == tiling_.launch) count_digits(digit, shift);
      if (IsSplit && digit == tiling_.launch) return add_to_totals(digit);
      if (IsSplit) sync_block();
      MONOFOLD_NO_UNROLL
      for (int which = warp_index(); which < tiling_.strip && exists(which);
           which += block_size() / kWarpSize)
        choose_digit(which, digit, shift);
      sync_block();
      const bool is_open = lane_index() < tiling_.strip && search(lane_index()).within > 1;
      if (shift == 0 || ballot(is_open) == 0) break;
    }
    if (IsSplit && tiling_.launch < tiling_.digits) return;
    const Key unknown = (Key{1} << shift) - 1;
    if (!IsSplit || !is_last_launch()) find_nearest(unknown);
    sync_block();
    if (thread_index() < tiling_.strip && exists(thread_index())) finish(thread_index(), unknown);
  }

  // Calls visit(kind, key) for this thread's share.
  template <class Visit>
  MONOFOLD_DEVICE void for_each(const Visit& visit) const {
    constexpr int kBatch = 8;
    if (!exists(own_)) return;
    const Source source(call_, sequence(own_), goal_);
    const int64_t first = block_index() / tiling_.goals % parts() * tiling_.part_length;
    const auto count = static_cast<int>(
        clamp<int64_t>(call_.arrays.layout.folded.count - first, 0, tiling_.part_length));
    int i = tiling_.in_columns ? thread_index() / tiling_.strip : thread_index() & (threads_ - 1);
    MONOFOLD_NO_UNROLL
    for (; i + (kBatch - 1) * threads_ < count; i += kBatch * threads_) {
      typename Source::Fetched batch[kBatch];
      MONOFOLD_UNROLL
      for (int k = 0; k < kBatch; ++k) batch[k] = source.fetch(first + i + int64_t{k} * threads_);
      MONOFOLD_UNROLL
      for (const auto& x : batch) visit(source.kind(x), source.key(x));
    }
    MONOFOLD_NO_UNROLL
    for (; i < count; i += threads_) {
      const auto x = source.fetch(first + i);
      visit(source.kind(x), source.key(x));
    }
  }

  MONOFOLD_DEVICE void count_digits(int digit, int shift) const {
    constexpr int kNan = kSelectBins - 1;
    MONOFOLD_NO_UNROLL
    for (int i = thread_index(); i < tiling_.strip * kSelectBins; i += block_size()) bins(0)[i] = 0;
    sync_block();
    int* own = bins(own_);
    const Key prefix = search(own_).prefix;
    if (digit == 0) {
      for_each([&](KeyKind kind, Key key) {
        if (kind != KeyKind::absent)
          fetch_add(own + (kind == KeyKind::nan ? kNan : key >> shift), 1);
      });
    } else {
      for_each([&](KeyKind kind, Key key) {
        const Key bin = (key ^ prefix) >> shift;
        if (bin < kNan && kind == KeyKind::present) fetch_add(own + bin, 1);
      });
    }
    sync_block();
  }

  MONOFOLD_DEVICE void add_to_totals(int digit) const {
    MONOFOLD_NO_UNROLL
    for (int i = thread_index(); i < tiling_.strip * kSelectBins; i += block_size()) {
      if (const int count = bins(0)[i]; count > 0)
        fetch_add(totals(i / kSelectBins, digit) + i % kSelectBins, static_cast<uint64_t>(count));
    }
  }

  // By one warp.
  MONOFOLD_DEVICE void choose_digit(int which, int digit, int shift) const {
    constexpr int kEach = (kSelectBins - 1) / kWarpSize;
    const auto bin = [&](int i) {
      return static_cast<Count>(IsSplit ? totals(which, digit)[i] : bins(which)[i]);
    };
    Count counts[kEach];
    Count mine = 0;
    MONOFOLD_UNROLL
    for (int k = 0; k < kEach; ++k) mine += counts[k] = bin(lane_index() * kEach + k);
    Count running = mine;
    MONOFOLD_UNROLL
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const Count earlier = shuffle(running, (lane_index() - distance) & (kWarpSize - 1));
      if (lane_index() >= distance) running += earlier;
    }
    Search own = search(which);
    if (digit == 0) {
      own.count = shuffle(running, kWarpSize - 1);
      own.has_nan = bin(kSelectBins - 1) > 0;
      own.rank =
          static_cast<Count>(Source(call_, sequence(which), goal_).rank(own.count, own.has_nan));
    }
    sync_warp();
    const bool is_void = own.rank < 0;
    if (is_void ? lane_index() != 0 : own.rank < running - mine || own.rank >= running) return;
    if (!is_void) {
      own.rank -= running - mine;
      int chosen = lane_index() * kEach;
      own.within = counts[0];
      MONOFOLD_UNROLL
      for (int k = 1; k < kEach; ++k) {
        if (own.rank >= own.within) own.rank -= own.within, own.within = counts[k], ++chosen;
      }
      own.prefix |= static_cast<Key>(chosen) << shift;
    }
    search(which) = own;
  }

  // A key that is too low wraps around to a greater distance than any other has.
  MONOFOLD_DEVICE void find_nearest(Key unknown) const {
    const Key lowest = search(own_).prefix;
    const Key above = lowest + unknown + 1;
    Key distances[2] = {~Key{0}, ~Key{0}};
    for_each([&](KeyKind kind, Key key) {
      if (kind != KeyKind::present) return;
      distances[0] = min<Key>(distances[0], key - lowest);
      distances[1] = min<Key>(distances[1], key - above);
    });
    const int apart = tiling_.in_columns ? tiling_.strip : 1;
    MONOFOLD_UNROLL
    for (int i = 0; i < 2; ++i) {
      MONOFOLD_NO_UNROLL
      for (int gap = apart; gap < kWarpSize; gap *= 2)
        distances[i] = min(distances[i], shuffle_xor(distances[i], gap));
      uint64_t* nearest = IsSplit ? totals(own_, tiling_.digits) : search(own_).nearest;
      if (lane_index() < apart) store_max(nearest + i, static_cast<Key>(~distances[i]));
    }
  }

  MONOFOLD_DEVICE void finish(int which, Key unknown) const {
    if (IsSplit && !is_last_launch()) return;
    const Search& own = search(which);
    const uint64_t* nearest = IsSplit ? totals(which, tiling_.digits) : own.nearest;
    const Key low = own.prefix + ~static_cast<Key>(nearest[0]);
    const Key next = own.prefix + unknown + 1 + ~static_cast<Key>(nearest[1]);
    Source(call_, sequence(which), goal_)
        .finish(own.count, own.has_nan, {low, own.rank + 1 < own.within ? low : next, own.rank});
  }

  const Arguments& call_;
  const decltype(Arguments::tiling)& tiling_;
  int threads_;  // for each sequence
  int own_;      // this thread's sequence in the strip
  int goal_;
  int64_t strip_;
};

}  // namespace monofold::detail::cuda
