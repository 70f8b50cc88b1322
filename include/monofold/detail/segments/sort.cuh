// One kernel counts the digits of all passes. Each pass then reads its keys once: a block ranks a
// tile, and learns by a look-back where the earlier tiles' keys of each digit end.
#pragma once

#include <monofold/detail/device/for_each.cuh>
#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/segments/sort_pass.hpp>

namespace monofold::detail::cuda {

// Of the `left` elements from `first` on, N that lie `Apart` apart. Zeros follow the end.
template <class T, int N, int Apart>
MONOFOLD_DEVICE Array<T, N> load_spaced(const Integers& array, int64_t first, int left) {
  Array<T, N> loaded{};
  char* next = array.data + first * array.stride;
  MONOFOLD_UNROLL
  for (int i = 0; i < N; ++i, next = advanced(next, Apart * array.stride)) {
    if (i * Apart < left) loaded[i] = *reinterpret_cast<const T*>(next);
  }
  return loaded;
}

// A block counts fewer than 2^31 keys.
template <class Id>
struct CountDigits {
  using Arguments = DigitCounting;
  static constexpr int kMaxThreads = kSortThreads;
  static constexpr int kMinBlocks = 4;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    constexpr int kTile = kCountedKeys * kSortThreads;
    auto& counts = shared<Array<Array<int, kSortThreads>, kMaxSortPasses>>();
    const SortKeys& keys = call.keys;
    for (int pass = 0; pass < call.passes; ++pass) counts[pass][thread_index()] = 0;
    sync_block();

    for (int64_t first = int64_t{block_index()} * kTile + thread_index(); first < keys.count;
         first += int64_t{grid_size()} * kTile) {
      const auto left = static_cast<int>(min<int64_t>(keys.count - first, kTile));
      const auto ids = load_spaced<Id, kCountedKeys, kSortThreads>(keys.ids, first, left);
      Array<uint64_t, kCountedKeys> own;
      MONOFOLD_UNROLL
      for (int i = 0; i < kCountedKeys; ++i) {
        const auto id = static_cast<int64_t>(ids[i]);
        own[i] = keys.key_of(id);
        if (!keys.range.holds(id)) [[unlikely]] {
          if (call.findings != nullptr && keys.range.is_bad(id) && i * kSortThreads < left)
            raise_finding(call.findings->bad_index,
                          ~static_cast<uint64_t>(first + i * kSortThreads));
        }
      }
      MONOFOLD_NO_UNROLL
      for (int pass = 0; pass < call.passes; ++pass) {
        MONOFOLD_UNROLL
        for (int i = 0; i < kCountedKeys; ++i) {
          const int digit =
              static_cast<int>(own[i] >> (pass * call.digit_bits)) & ((1 << call.digit_bits) - 1);
          if (i * kSortThreads < left) fetch_add(&counts[pass][digit], 1);
        }
      }
    }

    sync_block();
    for (int pass = 0; pass < call.passes; ++pass) {
      const auto count = static_cast<uint64_t>(counts[pass][thread_index()]);
      if (count != 0) fetch_add(call.counts + pass * kSortThreads + thread_index(), count);
    }
  }
};

// Key and Item are unsigned.
template <class Id, class Key, class Item>
class SortTiles {
 public:
  using Arguments = SortPass;
  static constexpr int kMaxThreads = kSortThreads;
  static constexpr int kMinBlocks = 4;

  MONOFOLD_DEVICE static void run(const Arguments& pass) {
    Shared& memory = shared<Shared>();
    const int64_t start = int64_t{block_index()} * kTile;
    const auto length = static_cast<int>(min<int64_t>(pass.keys.count - start, kTile));
    const auto digit_of = [&](Key key) {
      return static_cast<int>(key >> (pass.number * pass.digit_bits)) &
             ((1 << pass.digit_bits) - 1);
    };

    // A warp has consecutive keys, a lane apart. Keys past the end rank after all others.
    const int mine = warp_index() * kWarpSize * kEach + lane_index();
    const auto ids = load_spaced<Id, kEach, kWarpSize>(pass.keys.ids, start + mine, length - mine);
    int* counts = memory.counts[warp_index()];
    MONOFOLD_UNROLL
    for (int i = 0; i < kSortThreads; i += kWarpSize) counts[i + lane_index()] = 0;
    Array<Key, kEach> keys;
    MONOFOLD_UNROLL
    for (int turn = 0; turn < kEach; ++turn) keys[turn] = static_cast<Key>(ids[turn]);
    if (pass.number == 0 || length < kTile) {
      MONOFOLD_UNROLL
      for (int turn = 0; turn < kEach; ++turn) {
        const auto key = static_cast<Key>(pass.keys.key_of(static_cast<int64_t>(ids[turn])));
        keys[turn] = turn * kWarpSize < length - mine ? key : ~Key{0};
      }
    }
    sync_warp();
    Array<int, kEach> ranks;
    MONOFOLD_UNROLL
    for (int turn = 0; turn < kEach; ++turn)
      ranks[turn] = rank_in_warp(counts, digit_of(keys[turn]));
    sync_block();

    const int digit = thread_index();
    int count = 0;
    MONOFOLD_UNROLL
    for (int warp = 0; warp < kWarps; ++warp) count += memory.counts[warp][digit];
    const LookBack look_back(pass);
    uint64_t before = 0;
    if (block_index() == 0) before = sum_before(pass.digit_counts[digit]);
    look_back.publish(block_index() == 0, before + static_cast<uint64_t>(count));
    const int first = sum_before(count);
    MONOFOLD_UNROLL
    for (int warp = 0, next = first; warp < kWarps; ++warp) {
      const int own = memory.counts[warp][digit];
      memory.counts[warp][digit] = next;
      next += own;
    }
    sync_block();

    MONOFOLD_UNROLL
    for (int turn = 0; turn < kEach; ++turn) {
      ranks[turn] += counts[digit_of(keys[turn])];
      memory.keys[ranks[turn]] = keys[turn];
    }
    Array<Item, kEach> items;
    if (pass.items.data != nullptr) {
      items = load_spaced<Item, kEach, kWarpSize>(pass.items, start + mine, length - mine);
    } else {
      MONOFOLD_UNROLL
      for (int turn = 0; turn < kEach; ++turn)
        items[turn] = static_cast<Item>(start + mine + turn * kWarpSize);
    }
    if (block_index() > 0) {
      before = look_back.await();
      look_back.publish(true, before + static_cast<uint64_t>(count));
    }
    memory.moves[digit] = static_cast<int64_t>(before) - first;
    MONOFOLD_UNROLL
    for (int turn = 0; turn < kEach; ++turn) memory.items[ranks[turn]] = items[turn];
    sync_block();

    // Unrolled by a few, so that the loads from shared memory overlap.
    constexpr int kAtOnce = 2;
    MONOFOLD_UNROLL
    for (int turn = 0; turn < kEach; turn += kAtOnce) {
      if (turn * kSortThreads >= length) break;
      MONOFOLD_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        const int rank = (turn + i) * kSortThreads + thread_index();
        const Key key = memory.keys[rank];
        const Item item = memory.items[rank];
        const int64_t place = memory.moves[digit_of(key)] + rank;
        if (rank >= length) continue;
        if (pass.sorted_keys != nullptr) static_cast<Key*>(pass.sorted_keys)[place] = key;
        static_cast<Item*>(pass.sorted_items)[place] = item;
      }
    }
  }

 private:
  static constexpr int kEach = sorted_per_thread(sizeof(Key), sizeof(Item));
  static constexpr int kTile = kEach * kSortThreads;
  static constexpr int kWarps = kSortThreads / kWarpSize;

  struct Shared {
    // From a rank in the tile to a place in the result, for each digit.
    int64_t moves[kSortThreads];
    Key keys[kTile];
    Item items[kTile];
    // How many keys of each digit a warp has, and later the rank of the first.
    int counts[kWarps][kSortThreads];
  };

  // This thread's digit. A word has a tag, and the tile's count or else where its keys end.
  class LookBack {
   public:
    MONOFOLD_DEVICE explicit LookBack(const SortPass& pass)
        : digits_(1 << pass.digit_bits),
          own_(pass.look_back + int64_t{block_index()} * digits_ + thread_index()),
          count_tag_(2 * static_cast<uint32_t>(pass.number) + 1) {}

    MONOFOLD_DEVICE void publish(bool is_end, uint64_t number) const {
      if (thread_index() >= digits_) return;
      store_relaxed(own_, uint64_t{count_tag_ + is_end} << kTagShift | number);
    }

    MONOFOLD_DEVICE uint64_t await() const {
      constexpr int kWindow = 4;
      if (thread_index() >= digits_) return 0;
      uint64_t sum = 0;
      for (uint32_t back = 1;;) {
        Array<uint64_t, kWindow> words;
        MONOFOLD_UNROLL
        for (int i = 0; i < kWindow; ++i) {
          words[i] = load_relaxed(own_ - int64_t{min(back + i, block_index())} * digits_);
        }
        MONOFOLD_UNROLL
        for (int i = 0; i < kWindow; ++i, ++back) {
          const auto tag = static_cast<uint32_t>(words[i] >> kTagShift);
          if (tag < count_tag_) {
            back_off(kBackOffNanoseconds);
            break;
          }
          sum += words[i] & ((uint64_t{1} << kTagShift) - 1);
          if (tag > count_tag_) return sum;
        }
      }
    }

   private:
    static constexpr int kTagShift = 56;
    static constexpr uint32_t kBackOffNanoseconds = 20;

    int digits_;
    uint64_t* own_;
    uint32_t count_tag_;
  };

  // Among the warp's keys of that digit, so far.
  MONOFOLD_DEVICE static int rank_in_warp(int* counts, int digit) {
    uint32_t equals = ~0U;
    MONOFOLD_UNROLL
    for (int bit = 0; bit < kSortDigitBits; ++bit) {
      // Or the compiler tests the bit twice.
      const bool is_set = in_register(digit & 1 << bit) != 0;
      equals &= ballot(is_set) ^ (is_set ? 0 : ~0U);
    }
    const int rank = counts[digit] + count_ones(equals & ((1U << lane_index()) - 1));
    sync_warp();
    if (equals >> lane_index() == 1) counts[digit] = rank + 1;
    sync_warp();
    return rank;
  }

  // The sum of the earlier threads' numbers. A block calls it once for each type.
  template <class T>
  MONOFOLD_DEVICE static T sum_before(T number) {
    auto& of_warps = shared<Array<T, kWarps>>();
    T sum = number;
    MONOFOLD_UNROLL
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const T earlier = shuffle(sum, max(lane_index() - distance, 0));
      if (lane_index() >= distance) sum += earlier;
    }
    if (lane_index() == kWarpSize - 1) of_warps[warp_index()] = sum;
    sync_block();
    MONOFOLD_UNROLL
    for (int warp = 0; warp < kWarps - 1; ++warp) sum += warp < warp_index() ? of_warps[warp] : 0;
    return sum - number;
  }
};

}  // namespace monofold::detail::cuda
