// For a small k, top_k is a reduction whose state is a sorted list of ranks. Networks of minima and
// maxima keep it in registers, and take the same time for any data.
#pragma once

#include <monofold/detail/device/job.cuh>
#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/top_k/rank.cuh>

namespace monofold::detail::cuda {

template <class Rank>
MONOFOLD_DEVICE void put_in_order(Rank& first, Rank& second) {
  const Rank a = first;
  const Rank b = second;
  first = max(a, b);
  second = min(a, b);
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

// The best Length ranks, a power of two.
template <class Ranks, int Length>
struct BestRanks {
  using Input = typename Ranks::Element;
  using Rank = typename Ranks::Rank;
  using State = Array<Rank, Length>;
  using Output = State;
  static constexpr bool kAnyOrder = true;

  MONOFOLD_DEVICE State identity() const { return {}; }
  MONOFOLD_DEVICE State lift(Input x, int64_t index) const { return {rank_of(x, index)}; }
  MONOFOLD_DEVICE State finish(const State& state) const { return state; }

  MONOFOLD_DEVICE State combine(State a, const State& b) const {
    MONOFOLD_UNROLL
    for (int i = 0; i < Length; ++i) a[i] = max(a[i], b[Length - 1 - i]);
    sort_bitonic<Length>(a.items);
    return a;
  }

  // Positions within the run are constants, so only the winners pay for adding its index.
  template <int N>
  MONOFOLD_DEVICE State fold_run(const Array<Input, N>& run, int count, int64_t index) const {
    State best;
    MONOFOLD_UNROLL
    for (int first = 0; first < N; first += Length) {
      State next{};
      MONOFOLD_UNROLL
      for (int i = 0; i < Length; ++i) {
        if (first + i < N && first + i < count) next[i] = rank_of(run[first + i], first + i);
      }
      sort_in_registers<Length>(next.items);
      best = first == 0 ? next : combine(best, next);
    }
    MONOFOLD_UNROLL
    for (int i = 0; i < Length; ++i) {
      if (i < N && i < count) best[i] = Ranks::moved(best[i], index);
    }
    return best;
  }

 private:
  MONOFOLD_DEVICE static Rank rank_of(Input x, int64_t index) {
    return Ranks::of(convert<typename Ranks::Number>(x), index);
  }
};

// The operator whose job writes the first k of those as values and indices.
template <class Ranks, int Length>
struct TopKList : BestRanks<Ranks, Length> {
  int k;
};

template <class Ranks, int Length, class Read, class T, class Position>
struct Job<TopKList<Ranks, Length>, Tuple<Read>, Tuple<T, Position>>
    : Job<BestRanks<Ranks, Length>, Tuple<Read>, Tuple<T>> {
  static constexpr int kOperands = 3;

  MONOFOLD_DEVICE static void store(const Arrays<kOperands>& arrays, int64_t sequence,
                                    const Array<typename Ranks::Rank, Length>& best) {
    const int k = arrays.parameters.template as<TopKList<Ranks, Length>>().k;
    const Operand& x = arrays.operands[0];
    const char* input = x.sequence(arrays.layout, sequence);
    Array<T, Length> values;
    Array<Position, Length> indices;
    MONOFOLD_UNROLL
    for (int i = 0; i < Length; ++i) {
      values[i] = Ranks::value(best[i], input, x.folded_strides[0]);
      indices[i] = static_cast<Position>(Ranks::position(best[i]));
    }
    write(arrays.layout, arrays.operands[1], sequence, values, k);
    write(arrays.layout, arrays.operands[2], sequence, indices, k);
  }

 private:
  // Each lane writes to sectors of its own, so the fewer its stores, the better.
  template <class Result>
  MONOFOLD_DEVICE static void write(const Layout& layout, const Operand& array, int64_t sequence,
                                    const Array<Result, Length>& results, int k) {
    using Wide = Packet<Result, min<int>(Length, kVectorBytes / sizeof(Result))>;
    constexpr int kWidth = Wide::kBytes / sizeof(Result);
    char* to = array.sequence(layout, sequence);
    const int64_t stride = array.folded_strides[0];
    if (stride == sizeof(Result) && k % kWidth == 0 && misalignment(to) % Wide::kBytes == 0) {
      const auto packets = bit_cast<Array<typename Wide::Raw, Length / kWidth>>(results);
      MONOFOLD_UNROLL
      for (int i = 0; i < Length / kWidth; ++i) {
        if (i * kWidth < k) reinterpret_cast<typename Wide::Raw*>(to)[i] = packets[i];
      }
    } else {
      MONOFOLD_UNROLL
      for (int i = 0; i < Length; ++i) {
        if (i < k) *reinterpret_cast<Result*>(to + i * stride) = results[i];
      }
    }
  }
};

}  // namespace monofold::detail::cuda
