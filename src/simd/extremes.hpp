// Extreme, ArgBest and ArgBestMargin of ops/, as vector operators (see sums.hpp).
#pragma once

#include <monofold/ops/parts/arg_best.hpp>
#include <monofold/ops/parts/arg_best_margin.hpp>

#include <cstddef>

#include "simd/states.hpp"

namespace monofold::detail::cpu::simd {

template <int Half>
constexpr int lanes_in_turn(int lane, int lanes) {
  return lane % 2 * lanes + Half * lanes / 2 + lane / 2;
}

// The smallest element is the largest of the flipped ones, so both directions share their code.
template <class T>
class Directed {
 public:
  using Element = T;
  static constexpr bool kAnyOrder = true;

  explicit Directed(bool smallest) : flips_(splat<Bits<T>>(smallest ? kFlips : 0)) {}

  Vector<T> padding() const { return flip(worst()); }

 protected:
  static Vector<T> worst() { return splat(lowest<T>()); }
  Vector<T> flip(Vector<T> x) const { return bit_cast<Vector<T>>(bits_of(x) ^ flips_); }

 private:
  static constexpr Bits<T> kFlips = kIsFloat<T> ? ~(~Bits<T>{0} >> 1) : ~Bits<T>{0};

  Vector<Bits<T>> flips_;
};

// If it `SkipsNans`, it takes them as the worst number.
template <class T, bool SkipsNans = false>
struct Extreme : Directed<T> {
  using Directed<T>::Directed;
  using V = Vector<T>;
  using State = States<T, 1>;
  using Stored = T;

  static State identity() { return {Extreme::worst()}; }
  State lift(V x) const {
    return {SkipsNans ? greater_or_second(this->flip(x), Extreme::worst()) : this->flip(x)};
  }
  V finish(State state) const { return this->flip(state[0]); }

  static State combine(State a, State b) {
    const V best = greater_or_second(a[0], b[0]);
    if constexpr (!kIsFloat<T>) return {best};
    // The two orders differ only for NaN, and for zeros, where the sign of +0 must win.
    const V both = bit_cast<V>(bits_of(best) & bits_of(greater_or_second(b[0], a[0])));
    return {SkipsNans ? both : with_nans_of(a[0], with_nans_of(b[0], both))};
  }

  static State start(V /*place*/) { return identity(); }
  State absorb(State state, V x, V /*place*/) const { return absorb_all<1>(state, {x}); }
  State absorb_four(State state, const Array<V, 4>& x, V /*place*/, T /*step*/) const {
    return absorb_all(state, x);
  }

  // The largest has a minus sign only if all have one, which settles the zeros. N is 1 or 4.
  template <int N>
  State absorb_all(State state, const Array<V, N>& elements) const {
    const auto x = make_array<N>([&]<int I>(Index<I>) { return lift(elements[I])[0]; });
    V best = x[0];
    if constexpr (N == 4) {
      best = greater_or_second(greater_or_second(x[0], x[1]), greater_or_second(x[2], x[3]));
    }
    best = greater_or_second(best, state[0]);
    if constexpr (kIsFloat<T>) {
      auto signs = bits_of(state[0]);
      for_each_index<N>([&]<int I>(Index<I>) { signs &= bits_of(x[I]); });
      best = bit_cast<V>(bits_of(best) & (signs | ~Bits<T>{0} >> 1));
      if (!SkipsNans && has_nan(make_array<max(N, 2)>([&]<int I>(Index<I>) { return x[I % N]; })))
          [[unlikely]] {
        for_each_index<N>([&]<int I>(Index<I>) { best = with_nans_of(x[I], best); });
      }
    }
    return {best};
  }

  void store(T* to, int count, State state, int64_t /*position*/) const {
    store_first(to, count, finish(state));
  }
};

// A place counts from the panel's first element, and has the elements' type to share their lanes.
template <class T, bool WithMargin>
struct ArgBest : Directed<T> {
  using Directed<T>::Directed;
  using V = Vector<T>;
  using State = States<T, WithMargin ? 3 : 2>;
  using Stored = typename If<WithMargin, ArgBestMargin<T, Prefer::largest>,
                             detail::ArgBest<T, Prefer::largest>>::State;
  enum { kBest, kPlace, kSecond };

  static State start(V place) {
    return make_array<WithMargin ? 3 : 2>(
        [&]<int I>(Index<I>) { return I == kPlace ? place : ArgBest::worst(); });
  }

  // NOLINTBEGIN(misc-redundant-expression): these comparisons find NaN
  State absorb(State state, V element, V place) const {
    const V x = this->flip(element);
    const V best = state[kBest];
    state[kPlace] = ((x <= best) | (best != best)) ? state[kPlace] : place;
    state[kBest] = with_nans_of(x, greater_or_second(x, best));
    // Once the best is NaN, the second no longer matters.
    if constexpr (WithMargin) {
      state[kSecond] = greater_or_second(less_or_second(x, best), state[kSecond]);
    }
    return state;
  }

  // A tournament among four, whose places are `step` apart. It leaves NaN to absorb.
  State absorb_four(State state, const Array<V, 4>& elements, V place, T step) const {
    if constexpr (kIsFloat<T>) {
      if (has_nan(elements)) [[unlikely]] {
        // Indexing by constants keeps the elements in registers.
        for_each_index<4>(
            [&]<int I>(Index<I>) { state = absorb(state, elements[I], place + I * step); });
        return state;
      }
    }
    const auto pair = [&](int i) {
      const V a = this->flip(elements[i]);
      const V b = this->flip(elements[i + 1]);
      State winner;
      winner[kBest] = greater_or_second(b, a);
      winner[kPlace] = b > a ? splat<T>(step) : V{};
      if constexpr (WithMargin) winner[kSecond] = less_or_second(b, a);
      return winner;
    };
    State later = pair(2);
    later[kPlace] += 2 * step;
    later = match(pair(0), later);
    later[kPlace] += place;
    return match(state, later);
  }

  // Only the earlier may have NaN.
  static State match(State earlier, const State& later) {
    if constexpr (WithMargin) {
      earlier[kSecond] = greater_or_second(less_or_second(earlier[kBest], later[kBest]),
                                           greater_or_second(earlier[kSecond], later[kSecond]));
    }
    earlier[kPlace] = later[kBest] > earlier[kBest] ? later[kPlace] : earlier[kPlace];
    earlier[kBest] = greater_or_second(later[kBest], earlier[kBest]);
    return earlier;
  }

  static State combine(const State& a, const State& b) {
    State state;
    state[kBest] = with_nans_of(b[kBest], greater_or_second(b[kBest], a[kBest]));
    const auto place_if_best = [&](const State& of) {
      return ((of[kBest] == state[kBest]) | (of[kBest] != of[kBest])) ? of[kPlace]
                                                                      : splat(highest<T>());
    };
    state[kPlace] = less_or_second(place_if_best(a), place_if_best(b));
    if constexpr (WithMargin) {
      state[kSecond] = greater_or_second(less_or_second(a[kBest], b[kBest]),
                                         greater_or_second(a[kSecond], b[kSecond]));
    }
    return state;
  }
  // NOLINTEND(misc-redundant-expression)

  void store(Stored* to, int count, const State& state, int64_t position) const {
    const V best = this->flip(state[kBest]);
    const V second = this->flip(state[WithMargin ? kSecond : kBest]);
    const auto places = __builtin_convertvector(state[kPlace], Vector<int32_t, 4 * kLanes<T>>);
    if constexpr (sizeof(T) == 4) {
      if (count == kLanes<T>) return store_all(to, best, second, bits_of(places), position);
    }
    for (int lane = 0; lane < count; ++lane) {
      to[lane].best = best[lane];
      to[lane].index = position + places[lane];
      if constexpr (WithMargin) to[lane].second = second[lane];
    }
  }

  // Scalar code would guess at each winner. An index does not fit a lane, so here a place only
  // tells the two states apart.
  [[gnu::flatten]] static void combine_stored(void* earlier, const void* later, int count,
                                              bool smallest) {
    const ArgBest op(smallest);
    for (int first = 0; first < count; first += kLanes<T>) {
      Stored* a = static_cast<Stored*>(earlier) + first;
      const Stored* b = static_cast<const Stored*>(later) + first;
      const State both = combine(op.load(a, V{}), op.load(b, splat<T>(1)));
      const V best = op.flip(both[kBest]);
      const V second = op.flip(both[WithMargin ? kSecond : kBest]);
      const unsigned later_wins = true_lanes(both[kPlace] != 0);
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        a[lane].best = best[lane];
        a[lane].index ^= (a[lane].index ^ b[lane].index) & -int64_t{later_wins >> lane & 1};
        if constexpr (WithMargin) a[lane].second = second[lane];
      }
    }
  }

 private:
  State load(const Stored* from, V place) const {
    State state;
    state[kBest] = this->flip(generate<T>([&](int lane) { return from[lane].best; }));
    state[kPlace] = place;
    if constexpr (WithMargin) {
      state[kSecond] = this->flip(generate<T>([&](int lane) { return from[lane].second; }));
    }
    return state;
  }

  // Each stored state is four words: the best, the second or padding, and the index's two.
  static void store_all(Stored* to, V best, V second, BitsOf<V> places, int64_t position) {
    static_assert(sizeof(Stored) == 16 && offsetof(Stored, index) == 8);
    // A panel is a subtree, so the low word does not carry.
    const BitsOf<V> low = places + static_cast<uint32_t>(position);
    const BitsOf<V> high = splat(static_cast<uint32_t>(position >> 32));
    for_each_index<2>([&]<int I>(Index<I>) {
      const auto pairs = [](auto a, auto b) {
        return bit_cast<Vector<uint64_t>>(shuffle<lanes_in_turn<I>>(a, b));
      };
      store_states(to + I * kLanes<uint64_t>, kLanes<uint64_t>,
                   States<uint64_t, 2>{pairs(best, second), pairs(low, high)});
    });
  }
};

}  // namespace monofold::detail::cpu::simd
