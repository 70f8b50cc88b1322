// The tree order across the lanes of a warp.
#pragma once

#include <monofold/core/numbers.hpp>
#include <monofold/core/tree.hpp>
#include <monofold/detail/device/intrinsics.cuh>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail::cuda {

MONOFOLD_DEVICE int lane_index() { return thread_index() & (kWarpSize - 1); }
MONOFOLD_DEVICE int warp_index() { return thread_index() >> floor_log2(kWarpSize); }

// A value as 32-bit words, in which it passes between threads.
template <class T>
struct Words {
  struct alignas(max(alignof(T), alignof(uint32_t))) Padded {
    T value;
  };
  static constexpr int kCount = sizeof(Padded) / sizeof(uint32_t);

  MONOFOLD_DEVICE static Words of(const T& value) { return bit_cast<Words>(Padded{value}); }
  MONOFOLD_DEVICE T value() const { return bit_cast<Padded>(*this).value; }

  uint32_t words[kCount];
};

template <class T>
MONOFOLD_DEVICE T shuffle(const T& value, int source_lane) {
  auto packed = Words<T>::of(value);
  MONOFOLD_UNROLL
  for (uint32_t& word : packed.words) word = shuffle_word(word, source_lane);
  return packed.value();
}

template <class T>
MONOFOLD_DEVICE T shuffle_xor(const T& value, int lane_mask) {
  auto packed = Words<T>::of(value);
  MONOFOLD_UNROLL
  for (uint32_t& word : packed.words) word = shuffle_word_xor(word, lane_mask);
  return packed.value();
}

// In each group of `Lanes` lanes, the first gets the fold of the first `count` lanes' states.
template <int Lanes = kWarpSize, class Op>
MONOFOLD_DEVICE typename Op::State fold_lanes(const Op& op, typename Op::State state, int count) {
  const int lane = lane_index() & (Lanes - 1);
  MONOFOLD_UNROLL
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const auto later = shuffle_xor(state, distance);
    if (count >= Lanes || lane + distance < count) state = op.combine(state, later);
  }
  return state;
}

// What an operator's fold_warp is given.
struct WarpMaximum {
  MONOFOLD_DEVICE uint32_t operator()(uint32_t mine) const { return warp_max(mine); }
  MONOFOLD_DEVICE uint64_t operator()(uint64_t mine) const {
    const uint32_t high = warp_max(static_cast<uint32_t>(mine >> 32));
    return uint64_t{high} << 32 | warp_max(mine >> 32 == high ? static_cast<uint32_t>(mine) : 0);
  }
};

// Lane 0 gets the fold of the first `count` lanes' states; count <= Most.
template <int Most = kWarpSize, class Op>
MONOFOLD_DEVICE typename Op::State fold_warp(const Op& op, const typename Op::State& state,
                                             int count) {
  if constexpr (requires { op.fold_warp(state, WarpMaximum{}); }) {
    return op.fold_warp(lane_index() < count ? state : op.identity(), WarpMaximum{});
  } else {
    return fold_lanes<Most>(op, state, count);
  }
}

// Folds `count` elements of a source, from `first` on, with each group of `Lanes` lanes; the
// group's first lane gets the result. `count` is at least 1, and the same throughout the warp.
//
// In a step, each lane starts loading `Unroll` runs of Source::kRun neighbouring elements, and only
// then folds them. A source has:
//   Fetched fetch(int64_t first, int count) const;                    for 0 <= count <= kRun
//   State fold(const Fetched&, int64_t first, int count) const;       for 1 <= count <= kRun
template <int Lanes, int Unroll, class Op, class Source>
MONOFOLD_DEVICE typename Op::State fold_with_lanes(const Op& op, const Source& source,
                                                   int64_t first, int64_t count) {
  constexpr int kRun = Source::kRun;
  constexpr int kSpan = Lanes * kRun;
  constexpr int kStep = Unroll * kSpan;
  const int mine = (lane_index() & (Lanes - 1)) * kRun;

  const auto fold_step = [&](int64_t start, int length) {
    const auto run_length = [&](int u) {
      return length == kStep ? kRun : clamp(length - u * kSpan - mine, 0, kRun);
    };
    typename Source::Fetched runs[Unroll];
    MONOFOLD_UNROLL
    for (int u = 0; u < Unroll; ++u)
      runs[u] = source.fetch(start + u * kSpan + mine, run_length(u));
    return fold_unrolled<Unroll>(op, ceil_div(length, kSpan), [&](int u) {
      auto state = op.identity();
      if (run_length(u) > 0) state = source.fold(runs[u], start + u * kSpan + mine, run_length(u));
      if constexpr (AnyOrder<Op>) {
        return state;
      } else {
        return fold_lanes<Lanes>(op, state, ceil_div(length - u * kSpan, kRun));
      }
    });
  };

  const auto steps = static_cast<int>(ceil_div(static_cast<uint64_t>(count), kStep));
  const auto whole_steps = static_cast<int>(static_cast<uint64_t>(count) / kStep);
  const auto state = fold_in_turn<kMaxStepHeight>(op, steps, [&](int step) {
    const int64_t start = first + int64_t{step} * kStep;
    // Whole steps get a copy of the code in which no length is checked.
    if (step < whole_steps) return fold_step(start, kStep);
    return fold_step(start, static_cast<int>(count & (kStep - 1)));
  });
  if constexpr (AnyOrder<Op> && Lanes == kWarpSize) {
    return fold_warp(op, state, Lanes);
  } else if constexpr (AnyOrder<Op>) {
    return fold_lanes<Lanes>(op, state, Lanes);
  } else {
    return state;
  }
}

// The same for a source that may have plain(), which gives the same elements to its operator's
// plain arithmetic (see ops/parts/rescued.hpp). They are read again only if that leaves its range.
template <int Lanes, int Unroll, class Op, class Source>
MONOFOLD_DEVICE typename Op::State fold_plain_first(const Op& op, const Source& source,
                                                    int64_t first, int64_t count) {
  if constexpr (requires { source.plain(); }) {
    const auto total =
        fold_with_lanes<Lanes, Unroll>(typename Op::Plain{}, source.plain(), first, count);
    const bool is_lost = (lane_index() & (Lanes - 1)) == 0 && !Op::is_in_range(total);
    if (Lanes == 1 ? !is_lost : ballot(is_lost) == 0) [[likely]]
      return Op::from_plain(total);
    // This is rare, and so has one copy of each step.
    constexpr int kSpan = Lanes * Source::kRun;
    const int mine = (lane_index() & (Lanes - 1)) * Source::kRun;
    const int64_t spans = ceil_div(count, kSpan);
    return fold_in_turn<kMaxStepHeight + floor_log2(Unroll), 1>(
        op, static_cast<int>(spans), [&](int span) {
          const int64_t start = first + int64_t{span} * kSpan;
          const auto left = static_cast<int>(min<int64_t>(first + count - start, kSpan));
          const int length = clamp(left - mine, 0, Source::kRun);
          auto state = op.identity();
          if (length > 0)
            state = source.fold(source.fetch(start + mine, length), start + mine, length);
          MONOFOLD_NO_UNROLL
          for (int distance = 1; distance < Lanes; distance *= 2) {
            const auto later = shuffle_xor(state, distance);
            if (mine + distance * Source::kRun < left) state = op.combine(state, later);
          }
          return state;
        });
  } else {
    return fold_with_lanes<Lanes, Unroll>(op, source, first, count);
  }
}

// A source of states that are already in memory.
template <class Op>
struct StoredStates {
  using State = typename Op::State;
  static constexpr int kRun = stored_states_run(sizeof(State));
  using Fetched = Array<State, kRun>;

  const Op& op;
  const State* states;
  int64_t stride = 1;

  MONOFOLD_DEVICE Fetched fetch(int64_t first, int count) const {
    Fetched run{};
    MONOFOLD_UNROLL
    for (int i = 0; i < kRun; ++i) {
      if (i < count) run[i] = states[(first + i) * stride];
    }
    return run;
  }

  MONOFOLD_DEVICE State fold(const Fetched& run, int64_t /*first*/, int count) const {
    return fold_unrolled<kRun>(op, count, [&](int i) { return run[i]; });
  }
};

}  // namespace monofold::detail::cuda
