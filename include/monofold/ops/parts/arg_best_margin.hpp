#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/ops/parts/builtin.hpp>
#include <monofold/ops/parts/ranking.hpp>

namespace monofold::detail {

template <class T, Prefer Direction>
struct ArgBestMargin {
  using Rank = Ranking<T, Direction>;
  // The difference of two integers always fits, and wrapping subtraction finds it.
  using Margin = If<kIsFloat<T>, T, uint64_t>;
  using Input = T;
  struct State {
    T best;
    T second;
    int64_t index;
  };
  using Output = Tuple<int64_t, Margin>;
  static constexpr bool kAnyOrder = true;

  MONOFOLD_INLINE State identity() const { return lift(Rank::worst(), kNoIndex); }
  MONOFOLD_INLINE State lift(T x, int64_t index) const { return {x, Rank::worst(), index}; }

  MONOFOLD_INLINE State combine(State a, State b) const {
    const T best = Rank::better(a.best, b.best);
    const T second = Rank::better(Rank::worse(a.best, b.best), Rank::better(a.second, b.second));
    return {best, second, Rank::index_of(best, a.best, a.index, b.best, b.index)};
  }

  // Values first and one search afterwards: no 64-bit index moves for each element.
  template <int N>
  MONOFOLD_INLINE State fold_run(const Array<T, N>& run, int count, int64_t index) const {
    if constexpr (N > 4 && N <= 32) return fold_in_two_passes(run, count, index);
    T best = run[0];
    T second = Rank::worst();
    MONOFOLD_UNROLL
    for (int i = 1; i < N; ++i) {
      if (i < count) {
        second = Rank::better(second, Rank::worse(best, run[i]));
        best = Rank::better(best, run[i]);
      }
    }
    return {best, second, index + Rank::find(best, run)};
  }

  // Three comparisons an element in place of five. The places of the best are bits of floats, since
  // a GPU adds those in a unit that compares nothing.
  template <int N>
  MONOFOLD_INLINE State fold_in_two_passes(const Array<T, N>& run, int count, int64_t index) const {
    T best = run[0];
    MONOFOLD_UNROLL
    for (int i = 1; i < N; ++i) {
      if (i < count) best = Rank::better(best, run[i]);
    }
    if (is_nan(best)) [[unlikely]]
      return {best, best, index + Rank::find(best, run)};
    T second = Rank::worst();
    float places[2] = {};
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) {
      if (i >= count) continue;
      if (run[i] == best) {
        places[i / 16] += static_cast<float>(1 << i % 16);
      } else {
        second = Rank::better(second, run[i]);
      }
    }
    const auto bits = static_cast<uint32_t>(places[0]) | static_cast<uint32_t>(places[1]) << 16;
    return {best, (bits & (bits - 1)) != 0 ? best : second, index + count_ones(~bits & (bits - 1))};
  }

  template <class Maximum>
  MONOFOLD_INLINE State fold_warp(State mine, Maximum maximum) const {
    const auto key = Rank::key_of(mine.best);
    const auto best = maximum(key);
    const int64_t index = Rank::first_index(key == best, mine.index, maximum);
    const auto second = maximum(mine.index == index ? Rank::key_of(mine.second) : key);
    return {Rank::value_of(best), Rank::value_of(second), index};
  }

  MONOFOLD_INLINE Output finish(State state, int64_t count) const {
    // A scan starts with too few elements for a second best.
    if (count < 2) state.second = state.best;
    // Equal infinities would give NaN, and zeros of both signs -0.
    if (state.best == state.second) return {index_or_none(state.index), Margin{0}};
    const auto best = static_cast<Margin>(state.best);
    const auto second = static_cast<Margin>(state.second);
    return {state.index, Rank::kLargest ? best - second : second - best};
  }
};

template <Prefer Direction>
struct ArgBestMarginBuiltin : RealBuiltinDefaults {
  static constexpr auto kNeutral =
      Direction == Prefer::largest ? Neutral::lowest : Neutral::highest;
  static constexpr int kMinLength = 2;
  static constexpr bool kGivesIndex = true;
  static constexpr const char* kOutputNames[] = {"out.index", "out.margin"};

  template <class T>
  using Operator = ArgBestMargin<Compared<T>, Direction>;
  template <class T>
  using Result = Tuple<int64_t, If<kIsFloat<T>, T, If<sizeof(T) == 8, uint64_t, int64_t>>>;
};

}  // namespace monofold::detail
