// The sums and moments of ops/, with a sequence or a subtree in each lane.
//
// A vector operator has these members, and gives the bits of the operator that it stands for:
//
//   Element, State, Stored          Stored is one lane's state, as that operator has it
//   padding()                       the element that fills the lanes after a sequence's end
//   lift(x)                         or lift(x, y), for two inputs
//   lift_first(x, count)            if padding() is not enough: only `count` lanes hold elements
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
  static State lift(Vector<T> x) { return {x}; }
  static State combine(State earlier, State later) { return {earlier[0] + later[0]}; }
  static Vector<T> finish(State state) { return state[0]; }

  static State start(Vector<T> /*place*/) { return {}; }
  static State absorb(State state, Vector<T> x, Vector<T> /*place*/) { return {state[0] + x}; }
};

// A lane holds both parts of a complex64.
struct ComplexSum : Plain<uint64_t, 1> {
  using Plain::Plain;
  using V = Vector<uint64_t>;
  using Parts = Vector<float>;

  static V padding() { return bit_cast<V>(-Parts{}); }
  static State identity() { return {}; }
  static State lift(V x) { return {x}; }
  static State combine(State earlier, State later) {
    return {bit_cast<V>(bit_cast<Parts>(earlier[0]) + bit_cast<Parts>(later[0]))};
  }
  static V finish(State state) { return bit_cast<V>(as_result(bit_cast<Parts>(state[0]))); }
};

template <class V>
V zero_if_nan(V x) {
  return bit_cast<V>(bits_of(x) & bits_of(x == x));  // NOLINT(misc-redundant-expression)
}

template <class T>
struct NanSum : Sum<T> {
  using Sum<T>::Sum;

  static States<T, 1> lift(Vector<T> x) { return {zero_if_nan(x)}; }
};

template <class T>
struct Dot : Sum<T> {
  using Sum<T>::Sum;

  static States<T, 1> lift(Vector<T> x, Vector<T> y) { return {x * y}; }
};

// Of elements and their weights.
struct WeightedSums : Plain<double, 2> {
  using Plain::Plain;
  using V = Vector<double>;

  static V padding() { return -V{}; }
  static State identity() { return {}; }
  static State lift(V x, V weights) { return {x * weights, weights}; }
  static State combine(State earlier, State later) {
    return {earlier[0] + later[0], earlier[1] + later[1]};
  }
};

// For rows of 16-bit floats. A lane is read as two of them, and starts with their sum.
template <class Half>
struct InPairs : Sum<float> {
  using Sum::Sum;
  using V = Vector<float>;
  static constexpr bool kInPairs = true;

  static V padding() { return bit_cast<V>(splat(0x80008000U)); }

 protected:
  // Of the lanes' first and second elements, for bfloat16, or else of all in two halves.
  static Array<V, 2> widen_all(V pairs) {
    if constexpr (kSame<Half, bfloat16>) {
      return {bit_cast<V>(bits_of(pairs) << 16), bit_cast<V>(bits_of(pairs) & 0xffff0000U)};
    } else {
      const auto halves = bit_cast<Array<Halves, 2>>(pairs);
      return {from_float16(halves[0]), from_float16(halves[1])};
    }
  }

  static State add_pairs(V a, V b) {
    if constexpr (kSame<Half, bfloat16>) return {a + b};
    return {settle(alternate_lanes<0>(a, b) + alternate_lanes<1>(a, b))};
  }
};

template <class Half>
struct HalfSum : InPairs<Half> {
  using InPairs<Half>::InPairs;

  static States<float, 1> lift(Vector<float> pairs) {
    const auto x = HalfSum::widen_all(pairs);
    return HalfSum::add_pairs(x[0], x[1]);
  }
};

template <class Half>
struct HalfDot : InPairs<Half> {
  using InPairs<Half>::InPairs;

  static States<float, 1> lift(Vector<float> first, Vector<float> second) {
    const auto x = HalfDot::widen_all(first);
    const auto y = HalfDot::widen_all(second);
    return HalfDot::add_pairs(x[0] * y[0], x[1] * y[1]);
  }
};

template <int Part>
constexpr int lane_of_part(int lane, int /*lanes*/) {
  return Part < 0 ? lane ^ 1 : (lane & ~1) + Part;
}

struct ComplexDot : ComplexSum {
  using ComplexSum::ComplexSum;

  // conj(x) * y is x.re * (y.re, y.im) + x.im * (y.im, -y.re).
  static State lift(V first, V second) {
    const auto x = bit_cast<Parts>(first);
    const auto y = bit_cast<Parts>(second);
    const auto turned =
        bit_cast<Parts>(bit_cast<V>(shuffle<lane_of_part<-1>>(y, y)) ^ uint64_t{1} << 63);
    return {
        bit_cast<V>(shuffle<lane_of_part<0>>(x, x) * y + shuffle<lane_of_part<1>>(x, x) * turned)};
  }
};

template <class T>
struct Variance : Plain<T, 4> {
  using Plain<T, 4>::Plain;
  using V = Vector<T>;
  using State = States<T, 4>;
  enum { kFirst, kOffset, kCount, kSquares };

  static V padding() { return V{}; }
  static State lift(V x) { return {x, -V{}, splat<T>(1), -V{}}; }
  static State lift_first(V x, int count) {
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
  static State lift_first(V x, int /*count*/) { return lift(x); }
  static State lift(V x) {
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
