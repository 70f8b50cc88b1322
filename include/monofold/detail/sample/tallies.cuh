// Exact sums over a row's warps, which may be in several blocks of a cluster: histograms that are
// searched, and prefixes. All threads of the row call every method.
#pragma once

#include <monofold/detail/device/warp.cuh>

namespace monofold::detail::cuda {

struct Tally {
  uint64_t mass;
  uint64_t count;

  MONOFOLD_DEVICE Tally operator+(Tally other) const {
    return {mass + other.mass, count + other.count};
  }
  MONOFOLD_DEVICE Tally operator-(Tally other) const {
    return {mass - other.mass, count - other.count};
  }
};

// In three parts, none of whose sums overflows.
MONOFOLD_DEVICE uint64_t warp_total(uint64_t mine) {
  constexpr int kBits = 22;
  uint64_t total = 0;
  MONOFOLD_UNROLL
  for (int shift = 0; shift < 64; shift += kBits)
    total += uint64_t{warp_sum(static_cast<uint32_t>(mine >> shift) & ((1U << kBits) - 1))}
             << shift;
  return total;
}

MONOFOLD_DEVICE Tally warp_total(Tally mine) {
  return {warp_total(mine.mass), warp_total(mine.count)};
}

// Of this lane and the earlier ones.
MONOFOLD_DEVICE Tally running_total(Tally mine) {
  MONOFOLD_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const Tally earlier = shuffle(mine, (lane_index() - distance) & (kWarpSize - 1));
    if (lane_index() >= distance) mine = mine + earlier;
  }
  return mine;
}

template <bool InCluster>
class Tallies {
 public:
  static constexpr int kBucketBits = 10;
  static constexpr int kBuckets = 1 << kBucketBits;

  // Shared memory has quick atomics only for words.
  struct Bucket {
    int count;
    int low;
    int high;

    MONOFOLD_DEVICE void add(Tally tally) {
      fetch_add(&count, static_cast<int>(tally.count));
      const auto own = static_cast<uint32_t>(tally.mass);
      const bool carries = static_cast<uint32_t>(fetch_add(&low, static_cast<int>(own))) > ~own;
      const uint32_t upper = static_cast<uint32_t>(tally.mass >> 32) + (carries ? 1 : 0);
      if (upper != 0) fetch_add(&high, static_cast<int>(upper));
    }

    MONOFOLD_DEVICE Tally tally() const {
      return {uint64_t{static_cast<uint32_t>(high)} << 32 | static_cast<uint32_t>(low),
              static_cast<uint32_t>(count)};
    }
  };

  // Where a running sum of the buckets first reaches something.
  struct Crossing {
    int bucket;
    Tally before;
    Tally within;
    bool is_reached;
  };

  struct Prefix {
    Tally before;
    Tally total;
  };

  MONOFOLD_DEVICE explicit Tallies(int parts) : parts_(parts) {}

  MONOFOLD_DEVICE int part() const {
    return InCluster ? static_cast<int>(block_index()) & (parts_ - 1) : 0;
  }

  // Empty buckets. Other blocks may still be reading the previous ones.
  MONOFOLD_DEVICE Bucket* new_histogram() {
    Bucket* buckets = memory().buckets[turn_ ^= 1];
    MONOFOLD_NO_UNROLL
    for (int i = thread_index(); i < kBuckets; i += block_size()) buckets[i] = {};
    sync_block();
    return buckets;
  }

  // Two searches of that histogram, by mass or by count, for wanted(search, total). The buckets'
  // tallies are tally_of(bucket, number).
  template <class TallyOf, class Wanted>
  MONOFOLD_DEVICE const Crossing* search(bool by_mass, const TallyOf& tally_of,
                                         const Wanted& wanted) {
    Bucket* buckets = memory().buckets[turn_];
    Tally* groups = memory().totals[turn_];
    sync_block();
    MONOFOLD_NO_UNROLL
    for (int i = thread_index(); i < kBuckets; i += block_size()) {
      const Tally total = warp_total(tally_of(buckets[i], i));
      if (lane_index() == 0) groups[i / kWarpSize] = total;
    }
    sync_row();
    if (warp_index() < 2) {
      const auto weight = [&](Tally tally) { return by_mass ? tally.mass : tally.count; };
      Crossing found{};
      uint64_t goal = 0;
      MONOFOLD_NO_UNROLL
      for (int level = 0; level < 2; ++level) {
        const int i = found.bucket * kWarpSize + lane_index();
        const Tally mine = level == 0 ? of_parts(parts_, groups + i, [](Tally own) { return own; })
                                      : of_parts(parts_, buckets + i,
                                                 [&](Bucket own) { return tally_of(own, i); });
        const Tally running = found.before + running_total(mine);
        if (level == 0) goal = wanted(warp_index(), weight(shuffle(running, kWarpSize - 1)));
        const int short_of = count_ones(ballot(weight(running) < goal));
        const int lane = min(short_of, kWarpSize - 1);
        found = {shuffle(i, lane), shuffle(running - mine, lane), shuffle(mine, lane),
                 short_of < kWarpSize};
      }
      if (lane_index() == 0) memory().crossings[warp_index()] = found;
    }
    sync_block();
    return memory().crossings;
  }

  // Of the warps' tallies, in the whole row or else in this block.
  MONOFOLD_DEVICE Prefix prefix(Tally of_warp, bool is_of_row = true) {
    Tally* totals = memory().totals[turn_ ^= 1];
    if (lane_index() == 0) totals[warp_index()] = of_warp;
    is_of_row ? sync_row() : sync_block();
    if (warp_index() == 0) {
      Tally mine{};
      Tally earlier{};
      Tally all{};
      if (lane_index() * kWarpSize < block_size()) {
        const auto same = [](Tally own) { return own; };
        mine = totals[lane_index()];
        all = is_of_row ? of_parts(parts_, totals + lane_index(), same) : mine;
        if (is_of_row) earlier = of_parts(part(), totals + lane_index(), same);
      }
      const Prefix own{warp_total(earlier) + running_total(mine) - mine, warp_total(all)};
      memory().prefixes[lane_index()] = own;
    }
    sync_block();
    return memory().prefixes[warp_index()];
  }

  // After this no block reads another's memory, so that any may end.
  MONOFOLD_DEVICE static void sync_row() {
    if constexpr (InCluster) {
      cluster_arrive();
      cluster_wait();
    } else {
      sync_block();
    }
  }

 private:
  struct Memory {
    Bucket buckets[2][kBuckets];
    Tally totals[2][kWarpSize];
    Crossing crossings[2];
    Prefix prefixes[kWarpSize];
  };

  MONOFOLD_DEVICE static Memory& memory() { return shared<Memory>(); }

  // The sum over the first blocks of what each has at this address.
  template <class Item, class TallyOf>
  MONOFOLD_DEVICE static Tally of_parts(int count, Item* mine, const TallyOf& tally_of) {
    if constexpr (!InCluster) return count > 0 ? tally_of(*mine) : Tally{};
    Item items[kMaxClusterSize] = {};
    MONOFOLD_UNROLL
    for (int i = 0; i < kMaxClusterSize; ++i) {
      if (i < count) items[i] = *map_shared_rank(mine, i);
    }
    Tally total{};
    MONOFOLD_UNROLL
    for (const Item& item : items) total = total + tally_of(item);
    return total;
  }

  int parts_;
  int turn_ = 0;
};

}  // namespace monofold::detail::cuda
