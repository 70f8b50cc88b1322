// Where a selection's ranks come from. A source has:
//   Fetched fetch(int item) const;
//   Rank rank(const Fetched&, int item) const;
#pragma once

#include <monofold/detail/device/row_source.cuh>
#include <monofold/detail/top_k/rank.cuh>

namespace monofold::detail::cuda {

// The ranks of Count items, `step` apart, all loaded before any is used. From `end` on, zeros.
template <int Count, class Source>
MONOFOLD_DEVICE auto load_ranks(const Source& source, int first, int step, int end) {
  using Rank = typename Source::Rank;
  typename Source::Fetched fetched[Count];
  MONOFOLD_UNROLL
  for (int i = 0; i < Count; ++i) fetched[i] = source.fetch(min(first + i * step, end - 1));
  Array<Rank, Count> ranks;
  MONOFOLD_UNROLL
  for (int i = 0; i < Count; ++i) {
    const Rank rank = source.rank(fetched[i], first + i * step);
    ranks[i] = first + i * step < end ? rank : Rank{};
  }
  return ranks;
}

// A sequence, cut into whole runs, which start on vector boundaries if they are contiguous. The
// elements before and after them are loose.
template <class Ranks, bool Contiguous, int Run>
struct CutSequence {
  using T = typename Ranks::Element;
  using Number = typename Ranks::Number;
  static constexpr int kSize = sizeof(T);

  MONOFOLD_DEVICE CutSequence(const Layout& shape, const Operand& input, int64_t index)
      : layout(shape),
        array(input),
        data(input.sequence(shape, index)),
        head(Contiguous ? (-misalignment(data) & (kVectorBytes - 1)) / kSize : 0),
        runs(static_cast<int64_t>(static_cast<uint64_t>(shape.folded.count - head) / Run)),
        loose(static_cast<int>(shape.folded.count - runs * Run)) {}

  MONOFOLD_DEVICE int64_t stride() const { return Contiguous ? kSize : array.folded_strides[0]; }

  // The runs from one of them on, each ranked by its best value and its last position. So each has
  // an element whose rank is no lower.
  struct Runs {
    using Rank = typename Ranks::Rank;
    using Fetched = If<Contiguous, ContiguousRun<T, Run, false>, ScatteredRun<T, Run, false>>;

    const CutSequence& sequence;
    int64_t first;

    MONOFOLD_DEVICE int64_t start(int item) const { return sequence.head + (first + item) * Run; }

    MONOFOLD_DEVICE Fetched fetch(int item) const {
      Fetched run;
      run.fetch(sequence.layout, sequence.array, sequence.data + start(item) * sequence.stride(), 0,
                Run);
      return run;
    }

    MONOFOLD_DEVICE Rank rank(const Fetched& run, int item) const {
      auto best = convert<Number>(run[0]);
      MONOFOLD_UNROLL
      for (int i = 1; i < Run; ++i) best = Ranks::Order::better(best, convert<Number>(run[i]));
      return Ranks::of(best, start(item) + Run - 1);
    }
  };

  // The same, from the runs' best values, which an earlier kernel has found.
  struct Maxima {
    using Rank = typename Ranks::Rank;
    using Fetched = Packet<T, 1>;

    const T* values;
    int64_t first;

    MONOFOLD_DEVICE Fetched fetch(int item) const {
      return Fetched::from_global(reinterpret_cast<const char*>(values + first + item));
    }

    MONOFOLD_DEVICE Rank rank(const Fetched& best, int item) const {
      return Ranks::of(convert<Number>(best[0]), (first + item + 1) * Run - 1);
    }
  };

  // The elements of some runs, and then the loose ones.
  struct Elements {
    using Rank = typename Ranks::Rank;
    struct Fetched {
      Packet<T, 1> element;
      int64_t position;
    };

    const CutSequence& sequence;
    const Rank* chosen;
    int in_runs;

    MONOFOLD_DEVICE Fetched fetch(int item) const {
      int64_t position = item - in_runs;
      if (item < in_runs) {
        position = Ranks::position(chosen[static_cast<uint32_t>(item) / Run]) - (item & (Run - 1));
      } else if (position >= sequence.head) {
        position += sequence.runs * Run;
      }
      return {Packet<T, 1>::from_global(sequence.data + position * sequence.stride()), position};
    }

    MONOFOLD_DEVICE Rank rank(const Fetched& fetched, int /*item*/) const {
      return Ranks::of(convert<Number>(fetched.element[0]), fetched.position);
    }
  };

  const Layout& layout;
  const Operand& array;
  const char* data;
  int head;
  int64_t runs;
  int loose;
};

// Lists of `length` ranks, a power of two, each `spacing` lists after the other.
template <class Stored>
struct RankLists {
  using Rank = Stored;
  using Fetched = Stored;

  const Rank* ranks;
  int length;
  int spacing;

  MONOFOLD_DEVICE Rank fetch(int item) const {
    return ranks[int64_t{item & -length} * spacing + (item & (length - 1))];
  }
  MONOFOLD_DEVICE Rank rank(const Rank& fetched, int /*item*/) const { return fetched; }
};

}  // namespace monofold::detail::cuda
