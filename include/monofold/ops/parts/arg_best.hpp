#pragma once

#include <monofold/ops/parts/builtin.hpp>
#include <monofold/ops/parts/ranking.hpp>

namespace monofold::detail {

template <class T, Prefer Direction, Nans Place = Nans::first>
struct ArgBest {
  using Rank = Ranking<T, Direction, Place>;
  using Input = T;
  struct State {
    T best;
    int64_t index;
  };
  using Output = int64_t;
  static constexpr bool kAnyOrder = true;

  MONOFOLD_INLINE State identity() const { return {Rank::worst(), kNoIndex}; }
  MONOFOLD_INLINE State lift(T x, int64_t index) const { return {x, index}; }

  MONOFOLD_INLINE State combine(State a, State b) const {
    const T best = Rank::better(a.best, b.best);
    return {best, Rank::index_of(best, a.best, a.index, b.best, b.index)};
  }

  // Values first and one search afterwards: no 64-bit index moves for each element.
  template <int N>
  MONOFOLD_INLINE State fold_run(const Array<T, N>& run, int count, int64_t index) const {
    T best = run[0];
    MONOFOLD_UNROLL
    for (int i = 1; i < N; ++i) {
      if (i < count) best = Rank::better(best, run[i]);
    }
    return {best, index + Rank::find(best, run)};
  }

  template <class Maximum>
  MONOFOLD_INLINE State fold_warp(State mine, Maximum maximum) const {
    const auto key = Rank::key_of(mine.best);
    const auto best = maximum(key);
    return {Rank::value_of(best), Rank::first_index(key == best, mine.index, maximum)};
  }

  MONOFOLD_INLINE int64_t finish(State state) const {
    const bool only_nans = Place == Nans::skipped && is_nan(state.best);
    return only_nans ? -1 : index_or_none(state.index);
  }
};

template <Prefer Direction>
struct ArgBestBuiltin : RealBuiltinDefaults {
  static constexpr auto kNeutral =
      Direction == Prefer::largest ? Neutral::lowest : Neutral::highest;
  static constexpr int kMinLength = 1;
  static constexpr bool kGivesIndex = true;

  template <class T>
  using Operator = ArgBest<Compared<T>, Direction>;
  template <class T>
  using Result = int64_t;
};

template <Prefer Direction>
struct NanArgBestBuiltin : ArgBestBuiltin<Direction> {
  static constexpr auto kNeutral = Neutral::nan;
  template <class T>
  static constexpr bool kTakes = kIsFloat<T>;
  static constexpr const char* kFallback = Direction == Prefer::largest ? "argmax" : "argmin";

  template <class T>
  using Operator = ArgBest<Compared<T>, Direction, Nans::skipped>;
};

}  // namespace monofold::detail
