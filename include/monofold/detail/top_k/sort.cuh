// Sorting networks, which put the highest rank first and take the same time for any data.
#pragma once

#include <monofold/detail/top_k/group.cuh>

namespace monofold::detail::cuda {

template <class Rank>
MONOFOLD_DEVICE void put_in_order(Rank& first, Rank& second) {
  const Rank a = first;
  const Rank b = second;
  if constexpr (sizeof(Rank) == sizeof(uint32_t)) {
    first = max(a, b);
    second = min(a, b);
  } else {
    const bool swaps = a < b;
    first = swaps ? b : a;
    second = swaps ? a : b;
  }
}

// Batcher's odd-even merge of the two sorted halves of Count items, Step apart.
template <int Count, int Step, class Rank>
MONOFOLD_DEVICE void merge_halves(Rank* items) {
  if constexpr (Count == 2) {
    put_in_order(items[0], items[Step]);
  } else {
    merge_halves<Count / 2, 2 * Step>(items);
    merge_halves<Count / 2, 2 * Step>(items + Step);
    MONOFOLD_UNROLL
    for (int i = 1; i + 1 < Count; i += 2) put_in_order(items[i * Step], items[(i + 1) * Step]);
  }
}

template <int Count, class Rank>
MONOFOLD_DEVICE void sort_in_registers(Rank* items) {
  if constexpr (Count > 1) {
    sort_in_registers<Count / 2>(items);
    sort_in_registers<Count / 2>(items + Count / 2);
    merge_halves<Count, 1>(items);
  }
}

// Sorts items that fall and then rise.
template <int Count, class Rank>
MONOFOLD_DEVICE void sort_bitonic(Rank* items) {
  if constexpr (Count > 1) {
    MONOFOLD_UNROLL
    for (int i = 0; i < Count / 2; ++i) put_in_order(items[i], items[i + Count / 2]);
    sort_bitonic<Count / 2>(items);
    sort_bitonic<Count / 2>(items + Count / 2);
  }
}

// The group sorts `count` ranks in shared memory, which has room for `padded`, a power of two. Each
// of its first threads takes Each of them into registers, where it is a bitonic sort.
template <int Each, class Group, class Rank>
MONOFOLD_DEVICE void sort_in_group(Rank* ranks, int count, int padded) {
  const int threads = padded / Each;
  const int me = Group::index();
  Array<Rank, Each> mine;
  MONOFOLD_UNROLL
  for (int i = 0; i < Each; ++i) {
    mine[i] = me < threads && i * threads + me < count ? ranks[i * threads + me] : Rank{};
  }
  sort_in_registers<Each>(mine.items);

  // Meets the thread whose index differs by `flips`, of which `distance` is the highest bit.
  const auto exchange = [&]<int Reversed>(Index<Reversed>, int flips, int distance) {
    Array<Rank, Each> theirs = mine;
    if (Group::kIsBlock && distance >= kWarpSize) {
      Group::sync();
      MONOFOLD_UNROLL
      for (int i = 0; i < Each; ++i) {
        if (me < threads) ranks[i * threads + me] = mine[i];
      }
      Group::sync();
      MONOFOLD_UNROLL
      for (int i = 0; i < Each; ++i) {
        if (me < threads) theirs[i] = ranks[i * threads + (me ^ flips)];
      }
    } else {
      MONOFOLD_UNROLL
      for (int i = 0; i < Each; ++i) theirs[i] = shuffle_xor(mine[i], flips);
    }
    const bool is_first = (me & distance) == 0;
    MONOFOLD_UNROLL
    for (int i = 0; i < Each; ++i) {
      const Rank other = theirs[Reversed ? Each - 1 - i : i];
      if ((mine[i] < other) == is_first) mine[i] = other;
    }
  };
  MONOFOLD_NO_UNROLL
  for (int half = 1; half < threads; half *= 2) {
    exchange(Index<1>{}, 2 * half - 1, half);
    MONOFOLD_NO_UNROLL
    for (int distance = half / 2; distance > 0; distance /= 2)
      exchange(Index<0>{}, distance, distance);
    sort_bitonic<Each>(mine.items);
  }
  Group::sync();
  MONOFOLD_UNROLL
  for (int i = 0; i < Each; ++i) {
    if (me < threads) ranks[me * Each + i] = mine[i];
  }
  Group::sync();
}

}  // namespace monofold::detail::cuda
