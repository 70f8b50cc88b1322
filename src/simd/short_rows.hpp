// Folds short rows of 32-bit elements. They are transposed in registers, so that each lane has a
// row, and no lanes need to be folded together.
#pragma once

#include "simd/sums.hpp"

namespace monofold::detail::cpu::simd {

// Within each four lanes, takes `Unit` lanes of the two vectors in turns, from the given half.
template <int Unit, int Half>
constexpr int interleaved_lane(int lane, int lanes) {
  return lane / Unit % 2 * lanes + lane / 4 * 4 + 2 * Half + (Unit == 1 ? lane % 4 / 2 : lane % 2);
}

template <class Op>
class ShortRows {
  using T = typename Op::Element;
  using V = Vector<T>;
  using State = typename Op::State;
  // Such an operator keeps a place, which is expensive to fold across lanes.
  static constexpr bool kPicks = Op::kAnyOrder && sizeof(State) > kBytes;

 public:
  static constexpr bool kApplies = sizeof(T) == 4 && (kPicks || kSame<Op, Sum<T>>);

  // How many of the panel's first rows it may take. Four elements of each must be readable.
  static int suitable_rows(const Panel& panel, bool is_packed) {
    if (kPicks) return panel.length >= 4 && panel.length <= 48 ? panel.count : 0;
    if (panel.length >= 4) return panel.length == 4 ? panel.count : 0;
    return is_packed ? panel.count - 3 : 0;
  }

  // Of as many rows as a vector has lanes.
  static State fold(const Op& op, const Lines& rows, int length) {
    if constexpr (kPicks) {
      return pick(op, rows, length);
    } else {
      const Array<V, 4> elements = columns(rows, 0);
      return fold_unrolled<4>(op, length, [&](int i) { return op.lift(elements[i]); });
    }
  }

 private:
  static State pick(const Op& op, const Lines& rows, int length) {
    State state = op.start(V{});
    int place = 0;
    for (; place + 4 <= length; place += 4) {
      state = absorb_four(op, state, columns(rows, place), splat(static_cast<T>(place)), 1);
    }
    if (place == length) return state;
    // The last four overlap those before.
    Array<V, 4> last = columns(rows, length - 4);
    for_each_index<3>([&]<int I>(Index<I>) {
      if (length - 4 + I < place) last[I] = op.padding();
    });
    return absorb_four(op, state, last, splat(static_cast<T>(length - 4)), 1);
  }

  static Array<V, 4> columns(const Lines& rows, int place) {
    const auto quads = make_array<4>([&]<int I>(Index<I>) {
      return load_quads<T>(rows.first + I * rows.stride + place * sizeof(T), 4 * rows.stride);
    });
    const auto pairs = make_array<4>([&]<int I>(Index<I>) {
      return shuffle<interleaved_lane<1, I % 2>>(quads[I / 2 * 2], quads[I / 2 * 2 + 1]);
    });
    return make_array<4>([&]<int I>(Index<I>) {
      return shuffle<interleaved_lane<2, I % 2>>(pairs[I / 2], pairs[I / 2 + 2]);
    });
  }
};

}  // namespace monofold::detail::cpu::simd
