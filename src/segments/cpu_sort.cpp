#include "segments/cpu_sort.hpp"

#include <monofold/detail/cpu/runtime.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/cpu/prefetch.hpp"

namespace monofold::detail::cpu {
namespace {

// A cache line for each value of a digit fits the second-level cache.
constexpr int kMostDigitBits = 11;
constexpr int kLeastDigitBits = 6;

template <class T>
T read_at(const Integers& array, int64_t i) {
  T value;
  std::memcpy(&value, array.data + i * array.stride, sizeof(value));
  return value;
}

// Calls visit(i, keys) for batches of the keys from i on. Where a load may not pass a store whose
// address is unknown, as on many virtual machines, single keys would each wait for the one before.
template <int Batch, class KeyAt, class Visit>
[[gnu::flatten]] void for_each_batch(int64_t first, int64_t end, const KeyAt& key_at,
                                     const Visit& visit) {
  const auto batch = [&]<int N>(Index<N>) {
    Array<decltype(key_at(first)), N> keys;
    for_each_index<N>([&]<int I>(Index<I>) { keys[I] = key_at(first + I); });
    visit(first, keys);
  };
  for (; Batch > 1 && first + Batch <= end; first += Batch) batch(Index<Batch>{});
  for (; first < end; ++first) batch(Index<1>{});
}

// A visitor of batches, which takes the next place of each digit and calls put(place, i, key).
template <class DigitOf, class Put>
auto placing(int64_t* next, DigitOf digit_of, Put put) {
  return [=]<class Key, int N>(int64_t first, const Array<Key, N>& keys) {
    Array<int64_t, N> places;
    for_each_index<N>([&]<int I>(Index<I>) { places[I] = next[digit_of(keys[I])]++; });
    for_each_index<N>([&]<int I>(Index<I>) { put(places[I], first + I, keys[I]); });
  };
}

template <class DigitOf>
auto counting(int64_t* counts, DigitOf digit_of) {
  return placing(counts, digit_of, [](auto...) {});
}

template <class Key, class Item>
class Sorter {
 public:
  explicit Sorter(const Sort& call)
      : call_(call), sorted_(reinterpret_cast<Item*>(call.sorted.data)) {}

  void run() {
    const int64_t count = call_.keys.count;
    const int bits = std::bit_width(call_.keys.highest);
    const int shift = bits <= kMostDigitBits
                          ? 0
                          : max(bits - kMostDigitBits, min(bits - kLeastDigitBits, kMostDigitBits));
    const auto digits = static_cast<int64_t>(call_.keys.highest >> shift) + 1;
    for (Entry*& buffer : buffers_) {
      const bool is_used = shift > (&buffer == buffers_ ? 0 : kLeastDigitBits);
      buffer = static_cast<Entry*>(call_.allocate(is_used ? count * int64_t{sizeof(Entry)} : 0));
    }

    // Each task has its own place in the run of each digit.
    const int64_t tasks = threads_for(count);
    std::vector<int64_t> places(static_cast<std::size_t>(tasks * digits));
    std::vector<int64_t> first_bad(static_cast<std::size_t>(tasks), count);
    std::vector<int64_t> starts(static_cast<std::size_t>(digits + 1), count);
    parallel_for(tasks, [&](int64_t task) {
      int64_t* counts = places.data() + task * digits;
      first_bad.data()[task] =
          for_each_key(task, tasks, counting(counts, [=](Key key) { return key >> shift; }));
    });
    if (const int64_t bad = std::ranges::min(first_bad); bad < count && call_.findings != nullptr)
      call_.findings->bad_index = ~static_cast<uint64_t>(bad);
    for (int64_t digit = 0, next = 0; digit < digits; ++digit) {
      starts.data()[digit] = next;
      for (int64_t task = 0; task < tasks; ++task)
        next += std::exchange(places.data()[task * digits + digit], next);
    }
    parallel_for(tasks, [&](int64_t task) {
      distribute(task, tasks, shift, places.data() + task * digits);
    });

    if (shift == 0) {
      for (int64_t key = 0; key < digits; ++key)
        put_offset(static_cast<uint64_t>(key), starts.data()[key]);
    } else {
      const int64_t groups = min(digits, tasks == 1 ? 1 : 16 * tasks);
      parallel_for(groups, [&](int64_t group) {
        for (int64_t d = group * digits / groups; d < (group + 1) * digits / groups; ++d)
          sort_run(0, starts.data()[d], starts.data()[d + 1], static_cast<uint64_t>(d) << shift,
                   shift);
      });
    }
    put_offset(call_.keys.highest + 1, count);
  }

 private:
  // Batches take long to compile, and so only the usual types have them.
  static constexpr int kBatch = sizeof(Key) == 4 && sizeof(Item) >= 4 ? 8 : 1;

  struct Entry {
    Key key;
    Item item;
  };

  // Visits a task's keys in batches. Returns the position of its first bad one, or the count.
  template <class Visit>
  [[gnu::flatten]] int64_t for_each_key(int64_t task, int64_t tasks, Visit visit) const {
    const SortKeys keys = call_.keys;  // which no store can alias
    int64_t first_bad = keys.count;
    const auto loop = [&]<int Batch>(Index<Batch>, const auto& id_at) {
      const auto key_at = [&](int64_t i) {
        int64_t id = id_at(i);
        if (!keys.range.holds(id)) [[unlikely]] {
          if (keys.range.is_bad(id)) first_bad = min(first_bad, i);
          id = static_cast<int64_t>(keys.highest);
        }
        return static_cast<Key>(id);
      };
      for_each_batch<Batch>(task * keys.count / tasks, (task + 1) * keys.count / tasks, key_at,
                            visit);
    };
    if (keys.ids.bytes == 8) {
      loop(Index<kBatch>{}, [&](int64_t i) { return read_at<int64_t>(keys.ids, i); });
    } else if (keys.ids.bytes == 4 && keys.ids.is_signed) {
      loop(Index<kBatch>{}, [&](int64_t i) { return read_at<int32_t>(keys.ids, i); });
    } else {
      loop(Index<1>{}, [&](int64_t i) { return keys.ids[i]; });
    }
    return first_bad;
  }

  void distribute(int64_t task, int64_t tasks, int shift, int64_t* next) const {
    const auto item_at = [items = call_.items](int64_t i) {
      return items.data == nullptr ? static_cast<Item>(i) : read_at<Item>(items, i);
    };
    // The processor cannot follow so many streams by itself.
    const auto put = [](auto* to, auto value) {
      prefetch_line(to, kCacheLine);
      *to = value;
    };
    const auto digit_of = [=](Key key) { return key >> shift; };
    if (shift == 0) {
      const auto put_item = [=, to = sorted_](int64_t place, int64_t i, Key /*key*/) {
        put(to + place, item_at(i));
      };
      for_each_key(task, tasks, placing(next, digit_of, put_item));
    } else {
      const auto put_entry = [=, to = buffers_[0]](int64_t place, int64_t i, Key key) {
        put(to + place, Entry{key, item_at(i)});
      };
      for_each_key(task, tasks, placing(next, digit_of, put_entry));
    }
  }

  void put_offset(uint64_t key, int64_t offset) const {
    if (call_.offsets.data == nullptr || key > static_cast<uint64_t>(call_.keys.range.count))
      return;
    call_.offsets.set(static_cast<int64_t>(key), offset);
  }

  // Entries of one of the buffers, whose keys differ from `lowest` only in so many low bits.
  void sort_run(int buffer, int64_t first, int64_t end, uint64_t lowest, int bits) const {
    const Entry* from = buffers_[buffer];
    const bool has_offsets = call_.offsets.data != nullptr;
    if (lowest > call_.keys.highest || (end - first <= 1 && !has_offsets)) {
      if (first < end) sorted_[first] = from[first].item;
      return;
    }
    const int wanted = has_offsets ? kMostDigitBits : floor_log2(end - first) + 1;
    const int shift = max(bits - clamp(wanted, kLeastDigitBits, kMostDigitBits), 0);
    const int digits = 1 << (bits - shift);
    const auto key_at = [=](int64_t i) { return from[i].key; };
    const auto digit_of = [=](Key key) { return key >> shift & static_cast<Key>(digits - 1); };
    int64_t next[1 << kMostDigitBits];
    std::fill_n(next, digits, 0);
    for_each_batch<kBatch>(first, end, key_at, counting(next, digit_of));
    for (int64_t digit = 0, start = first; digit < digits; ++digit)
      start += std::exchange(next[digit], start);

    if (shift == 0) {
      for (int digit = 0; has_offsets && digit < digits; ++digit)
        put_offset(lowest + digit, next[digit]);
      prefetch_next_tile(sorted_ + first, 0, min<int64_t>((end - first) * sizeof(Item), 1 << 18));
      const auto put = [=, to = sorted_](int64_t place, int64_t i, Key /*key*/) {
        to[place] = from[i].item;
      };
      return for_each_batch<kBatch>(first, end, key_at, placing(next, digit_of, put));
    }
    const auto put = [=, to = buffers_[1 - buffer]](int64_t place, int64_t i, Key /*key*/) {
      to[place] = from[i];
    };
    for_each_batch<kBatch>(first, end, key_at, placing(next, digit_of, put));
    for (int digit = 0; digit < digits; ++digit) {
      sort_run(1 - buffer, digit > 0 ? next[digit - 1] : first, next[digit],
               lowest + (static_cast<uint64_t>(digit) << shift), shift);
    }
  }

  const Sort& call_;
  Item* sorted_;
  Entry* buffers_[2] = {};
};

template <class Key>
void sort_with(const Sort& call) {
  for_each_index<4>([&]<int I>(Index<I>) {
    if (call.sorted.bytes == 1 << I) Sorter<Key, Unsigned<1 << I>>(call).run();
  });
}

}  // namespace

void sort(const Sort& call) {
  call.keys.highest >> 32 == 0 ? sort_with<uint32_t>(call) : sort_with<uint64_t>(call);
}

}  // namespace monofold::detail::cpu
