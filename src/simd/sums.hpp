// Sum, PlainMoments and PresentMoments of ops/, with a sequence or a subtree in each lane.
//
// A vector operator has these members, and gives the bits of the operator that it stands for:
//
//   Element, State, Stored          Stored is one lane's state, as that operator has it
//   padding()                       the element that fills the lanes after a sequence's end
//   lift(x), lift(x, count)         only `count` lanes hold elements, and the rest padding
//   combine(earlier, later)         a later state that is all padding changes nothing
//   store(to, count, state, position)
//
// With kAnyOrder it has start(place) and absorb(state, x, place), for elements whose places rise.
// One that keeps places also has absorb_four, as in states.hpp.
// To scan, it has identity(), load(from, count) and finish(state).
#pragma once

#include "simd/states.hpp"

namespace monofold::detail::cpu::simd {

// For an operator whose state is so many elements, and that has no direction.
template <class T, int Fields>
struct Plain {
  using Element = T;
  using State = States<T, Fields>;
  using Stored = Array<T, Fields>;
  static constexpr bool kAnyOrder = false;

  explicit Plain(bool /*smallest*/) {}

  static State load(const Stored* from, int count) { return load_states<T, Fields>(from, count); }
  static void store(Stored* to, int count, const State& state, int64_t /*position*/) {
    store_states(to, count, state);
  }
};

template <class T>
struct Sum : Plain<T, 1> {
  using Plain<T, 1>::Plain;
  using State = States<T, 1>;
  static constexpr bool kAnyOrder = !kIsFloat<T>;

  static Vector<T> padding() { return -Vector<T>{}; }
  static State identity() { return {}; }
  static State lift(Vector<T> x, int /*count*/ = 0) { return {x}; }
  static State combine(State earlier, State later) { return {earlier[0] + later[0]}; }
  static Vector<T> finish(State state) { return state[0]; }

  static State start(Vector<T> /*place*/) { return {}; }
  static State absorb(State state, Vector<T> x, Vector<T> /*place*/) { return {state[0] + x}; }
};

template <class T>
struct Variance : Plain<T, 4> {
  using Plain<T, 4>::Plain;
  using V = Vector<T>;
  using State = States<T, 4>;
  enum { kFirst, kOffset, kCount, kSquares };

  static V padding() { return V{}; }
  static State lift(V x) { return {x, -V{}, splat<T>(1), -V{}}; }
  static State lift(V x, int count) {
    return {x, -V{}, lane_numbers<T>() < static_cast<T>(count) ? splat<T>(1) : V{}, -V{}};
  }

  // In a whole run the counts are constants, and so is all that follows from them.
  static State combine(const State& earlier, const State& later) {
    const V count = earlier[kCount] + later[kCount];
    const V share = later[kCount] / count;
    const V gap = (later[kFirst] - earlier[kFirst]) - (earlier[kOffset] - later[kOffset]);
    const V weight = earlier[kCount] * share;
    const V offset = earlier[kOffset] + gap * share;
    const V squares = (earlier[kSquares] + later[kSquares]) + gap * weight * gap;
    return {earlier[kFirst], later[kCount] == 0 ? earlier[kOffset] : offset, count,
            later[kCount] == 0 ? earlier[kSquares] : squares};
  }
};

template <class T>
struct NanVariance : Variance<T> {
  using Whole = Variance<T>;
  using V = Vector<T>;
  using State = typename Whole::State;
  using Whole::Whole;

  static V padding() { return splat<T>(quiet_nan<T>()); }
  static State lift(V x, int /*count*/ = 0) {
    const auto is_present = x == x;  // NOLINT(misc-redundant-expression)
    return {is_present ? x : V{}, -V{}, is_present ? splat<T>(1) : V{}, -V{}};
  }

  static State combine(const State& earlier, const State& later) {
    const State both = Whole::combine(earlier, later);
    const auto is_absent = earlier[Whole::kCount] == 0;
    return make_array<4>([&]<int I>(Index<I>) {
      return I == Whole::kCount ? both[I] : is_absent ? later[I] : both[I];
    });
  }
};

}  // namespace monofold::detail::cpu::simd
