// A row program folds a row a few times, and then maps its elements. It is a struct with
//
//   kArrays, kWeights, kScalars   how many inputs have the whole shape, how many then have one row
//                                 for all, and how many then have one number for each row
//   kFolds                        the most folds that it makes
//   kSums                         how many terms of each element are summed down the columns
//   run(row, parameters)
//
// and each device brings a Row, whose functions get an Array with the element of each array and
// weight:
//
//   fold(op, leaf)      leaf(elements) gives an Array of op's inputs. Each is folded in the tree
//   order. map(f, marked)      f(elements, is_marked) gives an Array of the result and the terms.
//   any(condition)      true if this row's is, and perhaps if a neighbour's is
//   length(), first(), scalar<Input, Type>(), save(value), saved<Type>()
//
// All rows that run together must make the same folds. So a fold that few rows need is guarded by
// any(), and changes nothing for a row that did not ask for it.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/core/math.hpp>
#include <monofold/ops/parts/extreme.hpp>
#include <monofold/ops/sum.hpp>

// For a lambda that uses a Row, which stays in registers only if every call is inlined.
#define MONOFOLD_INLINED __attribute__((always_inline))

namespace monofold::detail {

// A GPU converts doubles slowly.
struct InBothPrecisions {
  double wide = 0;
  float narrow = 0;

  template <class T>
  MONOFOLD_INLINE T as() const {
    return kSame<T, float> ? narrow : static_cast<T>(wide);
  }
};

struct RowParameters {
  InBothPrecisions number;  // eps, or ddof
  InBothPrecisions root;    // of that
  InBothPrecisions inverse_length;
  int64_t ignored = 0;
  bool ignores = false;
};

template <class T>
struct RowProgram {
  using Number = T;
  using Largest = Extreme<T, Prefer::largest>;
  static constexpr int kArrays = 2;
  static constexpr int kWeights = 0;
  static constexpr int kScalars = 0;
  static constexpr int kSums = 0;
  static constexpr bool kWrites = true;

  // What a missing weight counts as: first a factor, and then a term, that change no bit.
  MONOFOLD_INLINE static constexpr T missing_weight(int weight) { return weight == 0 ? 1 : -T{}; }
};

template <class T, class... Rest>
MONOFOLD_INLINE Array<T, 1 + sizeof...(Rest)> array_of(T first, Rest... rest) {
  return {first, rest...};
}

// Lets numbers through, or turns them to zero. A bool would keep a CPU's loop from vectors.
template <class T>
struct Gate {
  Bits<T> mask = ~Bits<T>{0};

  MONOFOLD_INLINE void close_if(bool condition) { mask = condition ? 0 : mask; }
  MONOFOLD_INLINE T operator()(T x) const { return bit_cast<T>(bit_cast<Bits<T>>(x) & mask); }
};

// An operator on each of several inputs.
template <class Op, int Count>
struct Each {
  using State = Array<typename Op::State, Count>;
  static constexpr bool kCommutes = kSame<typename Op::State, typename Op::Input>;

  // Combining with it changes no bit, as adding +0 would.
  MONOFOLD_INLINE static State padding() {
    State state;
    MONOFOLD_UNROLL
    for (auto& each : state.items) {
      each = Op{}.identity();
      if constexpr (kSame<Op, Sum<typename Op::Input>>) each = -each;
    }
    return state;
  }

  MONOFOLD_INLINE State lift(const Array<typename Op::Input, Count>& x) const {
    State state;
    MONOFOLD_UNROLL
    for (int i = 0; i < Count; ++i) state[i] = Op{}.lift(x[i]);
    return state;
  }

  MONOFOLD_INLINE State combine(State earlier, const State& later) const {
    MONOFOLD_UNROLL
    for (int i = 0; i < Count; ++i) earlier[i] = Op{}.combine(earlier[i], later[i]);
    return earlier;
  }
};

template <class Program>
using RowElements = Array<typename Program::Number, Program::kArrays + Program::kWeights>;

// How many of Op's inputs a leaf gives.
template <class Program, class Op, class Leaf>
inline constexpr int kLeafInputs =
    sizeof((*static_cast<const Leaf*>(nullptr))(RowElements<Program>{})) /
    sizeof(typename Op::Input);

// The power of two that brings a number to a size from 1 to 2, as far as it and its inverse are
// normal numbers.
template <class T>
MONOFOLD_INLINE int normalizing_exponent(T x) {
  constexpr int kBias = MathOf<T>::kBias;
  return clamp(kBias - signed_exponent<T>(bit_cast<Bits<T>>(absolute(x))), 1 - kBias, kBias - 1);
}

}  // namespace monofold::detail
