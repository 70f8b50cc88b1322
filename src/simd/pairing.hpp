// The tree across the lanes of vectors.
#pragma once

#include <monofold/core/tree.hpp>

#include "simd/states.hpp"

namespace monofold::detail::cpu::simd {

// The lower or the upper halves of two vectors.
template <int Upper>
constexpr int lane_of_halves(int lane, int lanes) {
  return lane / (lanes / 2) * lanes + Upper * lanes / 2 + lane % (lanes / 2);
}

// One level of the tree: from two vectors of neighbouring subtrees to one. With this as its
// combine, a fold over a row's vectors condenses it.
template <class Op>
struct Pairing {
  using State = typename Op::State;

  static State combine(const State& earlier, const State& later) {
    const State pairs = InHalves::combine(earlier, later);
    return make_array<kFields>([&]<int I>(Index<I>) { return settle(pairs[I]); });
  }

  // The fold of item(0) to item(N - 1). AVX2 is slow to cross the middle of a vector, so as many
  // items as it has lanes are folded within their halves, which then meet once.
  template <int N, class Item>
  static State fold(const Item& item) {
    if constexpr (kBytes != 32 || N < kWidth) {
      return fold_unrolled<N>(Pairing{}, N, item);
    } else {
      return fold_unrolled<N / kWidth>(Pairing{}, N / kWidth, [&](int square) {
        const auto halves_from = [&](int first) {
          return fold_unrolled<kWidth / 2>(InHalves{}, kWidth / 2,
                                           [&](int i) { return item(first + i); });
        };
        const State earlier = halves_from(square * kWidth);
        const State later = halves_from(square * kWidth + kWidth / 2);
        return Op::combine(shuffle<lane_of_halves<0>>(earlier, later),
                           shuffle<lane_of_halves<1>>(earlier, later));
      });
    }
  }

 private:
  static constexpr int kFields = sizeof(State) / kBytes;
  static constexpr int kWidth = kLanes<typename Op::Element>;

  struct InHalves {
    using State = typename Op::State;

    static State combine(const State& earlier, const State& later) {
      const auto side = [&]<int Odd>(Index<Odd>) {
        return make_array<kFields>(
            [&]<int I>(Index<I>) { return alternate_lanes<Odd>(earlier[I], later[I]); });
      };
      return Op::combine(side(Index<0>{}), side(Index<1>{}));
    }
  };
};

}  // namespace monofold::detail::cpu::simd
