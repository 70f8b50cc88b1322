#pragma once

#include <monofold/ops/parts/builtin.hpp>
#include <monofold/ops/parts/ranking.hpp>

namespace monofold::detail {

template <class T, Prefer Direction>
struct ArgBest {
  using Rank = Ranking<T, Direction>;
  using Input = T;
  struct State {
    T best;
    int64_t index;
  };
  using Output = int64_t;
  static constexpr bool kAnyOrder = true;

  MONOFOLD_INLINE State identity() const { return {Rank::worst(), highest<int64_t>()}; }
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

  MONOFOLD_INLINE int64_t finish(State state) const { return state.index; }
};

template <Prefer Direction>
struct ArgBestBuiltin : BuiltinDefaults {
  static constexpr int kMinLength = 1;

  template <class T>
  using Operator = ArgBest<Compared<T>, Direction>;
  template <class T>
  using Result = int64_t;
};

}  // namespace monofold::detail
