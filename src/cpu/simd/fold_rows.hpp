// Folds sequences whose own elements are neighbours.
//
// Each row is first condensed to one vector whose lanes, folded in order, give its total. Then as
// many rows as a vector has lanes are finished together, so that no step works on one lane alone.
#pragma once

#include <monofold/core/tree.hpp>

#include "cpu/simd/states.hpp"

namespace monofold::detail::cpu::simd {

// One level of the tree: from two vectors of neighbouring subtrees to one. With this as its
// combine, a fold over a row's vectors condenses it.
template <class Op>
struct Pairing {
  using State = typename Op::State;

  static State combine(const State& earlier, const State& later) {
    constexpr int kFields = sizeof(State) / kBytes;
    const auto side = [&]<int Odd>(Index<Odd>) {
      return make_array<kFields>(
          [&]<int I>(Index<I>) { return alternate_lanes<Odd>(earlier[I], later[I]); });
    };
    const State pairs = Op::combine(side(Index<0>{}), side(Index<1>{}));
    return make_array<kFields>([&]<int I>(Index<I>) { return settle(pairs[I]); });
  }
};

template <class Op>
class RowFolds {
  using T = typename Op::Element;
  using State = typename Op::State;
  static constexpr int kWidth = kLanes<T>;

 public:
  [[gnu::flatten]] static void fold(const Panel& panel, void* states) {
    const Op op(panel.smallest);
    const Lines lines = panel.lines;
    const int length = panel.length;
    fold_each(op, panel.count, panel.position, states,
              [&](int row) { return condense(op, lines.first + row * lines.stride, length); });
  }

  [[gnu::flatten]] static void fold_ragged(const Ragged& ragged, void* states) {
    const Op op(ragged.smallest);
    const char* elements = static_cast<const char*>(ragged.elements);
    const int* bounds = ragged.bounds;
    fold_each(op, ragged.rows, 0, states, [&](int row) {
      const int length = bounds[row + 1] - bounds[row];
      const State state = condense(op, elements + bounds[row] * sizeof(T), length);
      // Nothing but padding need not fold to the identity.
      return State{splat<Bits<T>>(length) == 0 ? op.identity()[0] : state[0]};
    });
  }

 private:
  template <class Condensed>
  static void fold_each(const Op& op, int rows, int64_t position, void* states,
                        const Condensed& condensed) {
    for (int first = 0; first < rows; first += kWidth) {
      const int count = min(kWidth, rows - first);
      State nodes[kWidth + 1];
      for (int i = 0; i < count; ++i) nodes[i] = condensed(first + i);
      for (int left = count, width = 1; width < kWidth; width *= 2, left = (left + 1) / 2) {
        nodes[left] = State{};  // it fills only lanes that are not stored
        for (int i = 0; i < left; i += 2)
          nodes[i / 2] = Pairing<Op>::combine(nodes[i], nodes[i + 1]);
      }
      op.store(static_cast<typename Op::Stored*>(states) + first, count, nodes[0], position);
    }
  }

  static State condense(const Op& op, const char* row, int length) {
    if constexpr (Op::kAnyOrder) {
      return condense_in_lanes(op, row, length);
    } else {
      if (length > kWidth) return condense_in_order(op, row, length);
      prefetch<1>(row);
      return op.lift(load_first(row, length, op.padding()), length);
    }
  }

  static State condense_in_order(const Op& op, const char* row, int length) {
    constexpr int kRun = 8;
    constexpr int kRunLength = kRun * kWidth;
    // The subtrees that wait for a right sibling.
    State waiting[floor_log2(kLongestRow / kRunLength) + 1];
    int depth = 0;
    for (int done = 0; length >= kRunLength; length -= kRunLength, row += kRun * kBytes, ++done) {
      prefetch<kRun * kBytes>(row);
      State state = fold_unrolled<kRun>(Pairing<Op>{}, kRun,
                                        [&](int i) { return op.lift(load<T>(row + i * kBytes)); });
      for (int bits = done; (bits & 1) != 0; bits >>= 1) {
        state = Pairing<Op>::combine(waiting[--depth], state);
      }
      waiting[depth++] = state;
    }
    const auto ragged_end = [&](int i) {
      const int count = min(kWidth, length - i * kWidth);
      if (i * kBytes % kCacheLine == 0) prefetch<1>(row + i * kBytes);
      return op.lift(load_first(row + i * kBytes, count, op.padding()), count);
    };
    State state = length > 0
                      ? fold_unrolled<kRun>(Pairing<Op>{}, ceil_div(length, kWidth), ragged_end)
                      : waiting[--depth];
    while (depth > 0) state = Pairing<Op>::combine(waiting[--depth], state);
    return state;
  }

  static State condense_in_lanes(const Op& op, const char* row, int length) {
    Vector<T> place = lane_numbers<T>();
    State state = op.start(place);
    const auto absorb = [&](State& into, Vector<T> x) {
      into = op.absorb(into, x, place);
      place += kWidth;
      row += kBytes;
      length -= kWidth;
    };
    if (length >= 4 * kWidth) {
      // A second chain, so that no step waits for the one before.
      State other = op.start(place + kWidth);
      while (length >= 2 * kWidth) {
        prefetch<2 * kBytes>(row);
        absorb(state, load<T>(row));
        absorb(other, load<T>(row));
      }
      state = op.combine(state, other);
    }
    while (length > kWidth) {
      prefetch<1>(row);
      absorb(state, load<T>(row));
    }
    prefetch<1>(row);
    absorb(state, load_first(row, length, op.padding()));
    return state;
  }
};

}  // namespace monofold::detail::cpu::simd
