// For a small k, top_k is a reduction whose state is a sorted list of ranks. Networks of minima and
// maxima keep it in registers, and take the same time for any data.
#pragma once

#include <monofold/detail/device/job.cuh>
#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/top_k/rank.cuh>
#include <monofold/detail/top_k/sort.cuh>

namespace monofold::detail::cuda {

// A rank of two words in 52 bits. As a double it is a subnormal, which compares and adds exactly.
// The integer unit limits a sorting network, and this gives most of its work to another.
struct DoubleRank {
  uint64_t bits;

  MONOFOLD_DEVICE static DoubleRank of(const WideUnsigned<2>& rank) {
    return {uint64_t{rank.words[1]} << kDoubleRankPositionBits | (rank.words[0] & kPositions)};
  }
  MONOFOLD_DEVICE WideUnsigned<2> rank() const {
    return {{static_cast<uint32_t>(bits) | ~kPositions,
             static_cast<uint32_t>(bits >> kDoubleRankPositionBits)}};
  }

  MONOFOLD_DEVICE bool operator<(const DoubleRank& other) const {
    return bit_cast<double>(bits) < bit_cast<double>(other.bits);
  }

  MONOFOLD_DEVICE friend void put_in_order(DoubleRank& first, DoubleRank& second) {
    const double sum = bit_cast<double>(first.bits) + bit_cast<double>(second.bits);
    first.bits = first < second ? second.bits : first.bits;
    second.bits = bit_cast<uint64_t>(sum - bit_cast<double>(first.bits));
  }

 private:
  static constexpr uint32_t kPositions = (1U << kDoubleRankPositionBits) - 1;
};

// The best Length ranks, a power of two. Each stands for an aligned bundle of so many elements, and
// has its best value and its first position. The best elements lie in the best bundles.
template <class Ranks, int Length, int Bundle, bool FitsInDoubles>
struct BestRanks {
  static constexpr bool kInDoubles = FitsInDoubles && kHasFastDoubles;
  using Input = typename Ranks::Element;
  using Rank = typename Ranks::Rank;
  using Entry = If<kInDoubles, DoubleRank, Rank>;
  using State = Array<Entry, Length>;
  using Output = State;
  static constexpr bool kAnyOrder = true;

  MONOFOLD_DEVICE State identity() const { return {}; }
  MONOFOLD_DEVICE State lift(Input x, int64_t index) const {
    return {entry(Ranks::of(number(x), index))};
  }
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
    static_assert(N % Bundle == 0);
    State best = of_ranks<N / Bundle>(ceil_div(count, Bundle), [&](int i) {
      auto value = number(run[i * Bundle]);
      MONOFOLD_UNROLL
      for (int k = i * Bundle + 1; k < (i + 1) * Bundle; ++k) {
        if (k < count) value = Ranks::Order::better(value, number(run[k]));
      }
      return i * Bundle < count ? entry(Ranks::of(value, i * Bundle)) : Entry{};
    });
    MONOFOLD_UNROLL
    for (int i = 0; i < Length; ++i) {
      if (i * Bundle >= min(N, count)) continue;
      if constexpr (kInDoubles) {
        best[i].bits -= static_cast<uint32_t>(index);
      } else {
        best[i] = Ranks::moved(best[i], index);
      }
    }
    return best;
  }

  // The best of entry_of(0) to entry_of(N - 1), which are empty from `count` on.
  template <int N, class EntryOf>
  MONOFOLD_DEVICE State of_ranks(int count, const EntryOf& entry_of) const {
    constexpr int kSorted = min(ceil_pow2(N), Length);
    State best;
    MONOFOLD_UNROLL
    for (int first = 0; first < N; first += Length) {
      if (first > 0 && first >= count) break;
      State next{};
      MONOFOLD_UNROLL
      for (int i = 0; i < Length; ++i) {
        if (first + i < N) next[i] = entry_of(first + i);
      }
      sort_in_registers<kSorted>(next.items);
      best = first == 0 ? next : combine(best, next);
    }
    return best;
  }

  MONOFOLD_DEVICE static auto number(Input x) { return convert<typename Ranks::Number>(x); }

  MONOFOLD_DEVICE static Entry entry(const Rank& rank) {
    if constexpr (kInDoubles) {
      return DoubleRank::of(rank);
    } else {
      return rank;
    }
  }

  MONOFOLD_DEVICE static Rank rank(const Entry& entry) {
    if constexpr (kInDoubles) {
      return entry.rank();
    } else {
      return entry;
    }
  }
};

// The operator whose job writes the first k of the best elements as values and indices.
template <class Ranks, int Length, int Bundle, bool FitsInDoubles>
struct TopKList : BestRanks<Ranks, Length, Bundle, FitsInDoubles> {
  int k;
};

template <class Ranks, int Length, int Bundle, bool FitsInDoubles, class Read, class T,
          class Position>
struct Job<TopKList<Ranks, Length, Bundle, FitsInDoubles>, Tuple<Read>, Tuple<T, Position>>
    : Job<BestRanks<Ranks, Length, Bundle, FitsInDoubles>, Tuple<Read>, Tuple<T>> {
  using List = BestRanks<Ranks, Length, 1, FitsInDoubles>;
  using Best = typename List::State;
  static constexpr int kOperands = 3;

  MONOFOLD_DEVICE static void store(const Arrays<kOperands>& arrays, int64_t sequence, Best best) {
    const int k = arrays.parameters.template as<TopKList<Ranks, Length, Bundle, FitsInDoubles>>().k;
    const Operand& x = arrays.operands[0];
    const char* input = x.sequence(arrays.layout, sequence);
    if constexpr (Bundle > 1) best = unbundled(best, input, x.folded_strides[0], arrays.layout);
    Array<T, Length> values;
    Array<Position, Length> indices;
    MONOFOLD_UNROLL
    for (int i = 0; i < Length; ++i) {
      values[i] = Ranks::value(List::rank(best[i]), input, x.folded_strides[0]);
      indices[i] = static_cast<Position>(Ranks::position(List::rank(best[i])));
    }
    write(arrays.layout, arrays.operands[1], sequence, values, k);
    write(arrays.layout, arrays.operands[2], sequence, indices, k);
  }

 private:
  // The sequence has at least Length bundles.
  MONOFOLD_DEVICE static Best unbundled(const Best& bundles, const char* input, int64_t stride,
                                        const Layout& layout) {
    const List op;
    const auto position = [&](int i) {
      return Ranks::position(List::rank(bundles[i / Bundle])) + i % Bundle;
    };
    Array<Bits<T>, Length * Bundle> elements{};
    MONOFOLD_UNROLL
    for (int i = 0; i < Length * Bundle; ++i) {
      const char* first = input + position(i - i % Bundle) * stride;
      if (position(i) < layout.folded.count)
        elements[i] = load_cached(reinterpret_cast<const Bits<T>*>(first + i % Bundle * stride));
    }
    return op.template of_ranks<Length * Bundle>(Length * Bundle, [&](int i) {
      const auto rank = Ranks::of(op.number(from_bits<T>(elements[i])), position(i));
      return position(i) < layout.folded.count ? List::entry(rank) : typename List::Entry{};
    });
  }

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
