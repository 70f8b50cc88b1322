// Folds sequences whose own elements are neighbours.
//
// Each row is first condensed to one vector whose lanes, folded in order, give its total. Then as
// many rows as a vector has lanes are finished together, so that no step works on one lane alone.
#pragma once

#include "simd/pairing.hpp"
#include "simd/short_rows.hpp"

namespace monofold::detail::cpu::simd {

template <class Op>
class RowFolds {
  using T = typename Op::Element;
  using State = typename Op::State;
  static constexpr int kWidth = kLanes<T>;
  static constexpr bool kInPairs = requires { Op::kInPairs; };
  static constexpr bool kIsBinary = requires(Vector<T> x) { Op::lift(x, x); };

 public:
  [[gnu::flatten]] static void fold(const Panel& panel, void* states) {
    const Op op(panel.smallest);
    const Lines lines = panel.lines;
    const Lines second = panel.second;
    const int length = kInPairs ? ceil_div(panel.length, 2) : panel.length;
    const int64_t ahead = ahead_of(panel);
    const bool is_packed = lines.stride == length * int64_t{sizeof(T)};
    int first = 0;
    if constexpr (ShortRows<Op>::kApplies) {
      const int suitable = ShortRows<Op>::suitable_rows(panel, is_packed);
      for (; first + kWidth <= suitable; first += kWidth) {
        const Lines rows = {lines.first + first * lines.stride, lines.stride};
        if (is_packed) prefetch_range(rows.first, kWidth * rows.stride, ahead);
        op.store(static_cast<Stored*>(states) + first, kWidth,
                 ShortRows<Op>::fold(op, rows, length), panel.position);
      }
    }
    for (; first < panel.count; first += kWidth) {
      const int count = min(kWidth, panel.count - first);
      const State totals = fold_batch<true>(
          op, count, is_packed ? ceil_div(length, kWidth) : kMany, ahead, [&](int i) {
            return Row{lines.first + (first + i) * lines.stride, length,
                       kIsBinary ? second.first + (first + i) * second.stride : nullptr,
                       kInPairs && panel.length % 2 != 0};
          });
      op.store(static_cast<Stored*>(states) + first, count, totals, panel.position);
    }
  }

  [[gnu::flatten]] static void fold_ragged(const Ragged& given, void* states) {
    const Ragged ragged = given;  // which no store can alias
    const Op op(ragged.smallest);
    for (int first = 0; first < ragged.rows; first += kWidth) {
      const int count = min(kWidth, ragged.rows - first);
      const int* bounds = ragged.bounds + first;
      const BitsOf<Vector<T>> lengths = load_lanes(bounds + 1, count) - load_lanes(bounds, count);
      const auto all_fit = [&](Bits<T> vectors) {
        return true_lanes(lengths > vectors * kWidth) == 0;
      };
      // Four vectors for each row are not worth it where most are short.
      const bool are_long = bounds[count] - bounds[0] > 2 * kWidth * kWidth;
      const int vectors = all_fit(1) ? 1 : all_fit(2) ? 2 : are_long && all_fit(4) ? 4 : kMany;
      const State totals = fold_batch<false>(op, count, vectors, ragged.ahead, [&](int i) {
        return Row{static_cast<const char*>(ragged.elements) + bounds[i] * sizeof(T),
                   bounds[i + 1] - bounds[i]};
      });
      // Nothing but padding need not fold to the identity.
      op.store(static_cast<Stored*>(states) + first, count,
               {lengths == 0 ? op.identity()[0] : totals[0]}, 0);
    }
  }

 private:
  using Stored = typename Op::Stored;
  static constexpr int kMany = 5;

  struct Row {
    const char* first;
    int length;
    const char* second = nullptr;
    bool is_odd = false;  // whether its last pair has only one element

    void advance(int vectors) {
      first += vectors * kBytes;
      length -= vectors * kWidth;
      if constexpr (kIsBinary) second += vectors * kBytes;
    }

    template <int Bytes>
    void prefetch(int vector, int64_t ahead) const {
      prefetch_far<Bytes>(first + vector * kBytes, ahead);
      if (kIsBinary && second != first) prefetch_far<Bytes>(second + vector * kBytes, ahead);
    }
  };

  static State lift_whole(const Op& op, const Row& row, int vector) {
    const Vector<T> x = load<T>(row.first + vector * kBytes);
    if constexpr (kIsBinary) {
      return op.lift(x, load<T>(row.second + vector * kBytes));
    } else {
      return op.lift(x);
    }
  }

  static Vector<T> load_odd(const char* pairs, int count, Vector<T> others) {
    uint16_t last = 0;
    __builtin_memcpy(&last, pairs + (count - 1) * sizeof(T), sizeof(last));
    const auto bits = bits_of(load_clipped(pairs, count - 1, others));
    return bit_cast<Vector<T>>(lane_numbers<int>() == count - 1 ? (bits & 0xffff0000U) | last
                                                                : bits);
  }

  // The lanes after the row's end, which may be all, get the padding.
  static State lift_clipped(const Op& op, const Row& row, int vector) {
    const int count = row.length - vector * kWidth;
    const auto read = [&](const char* first, Vector<T> others) {
      first += vector * kBytes;
      if constexpr (kInPairs) {
        if (row.is_odd && count <= kWidth) return load_odd(first, count, others);
      }
      return load_clipped(first, count, others);
    };
    const Vector<T> x = read(row.first, op.padding());
    if constexpr (kIsBinary) {
      // The padding times +0 is -0, but in one part of a complex product.
      const State state = op.lift(x, read(row.second, Vector<T>{}));
      if constexpr (kIsFloat<T>) return state;
      return {lane_numbers<std::make_signed_t<Bits<T>>>() < count ? state[0] : op.padding()};
    } else if constexpr (requires { op.lift_first(x, count); }) {
      return op.lift_first(x, count);
    } else {
      return op.lift(x);
    }
  }

  static BitsOf<Vector<T>> load_lanes(const int* from, int count) {
    const Vector<uint32_t> wide = load_first(from, count, Vector<uint32_t>{});
    Vector<uint32_t, 4 * kWidth> lanes;
    __builtin_memcpy(&lanes, &wide, sizeof(lanes));
    return __builtin_convertvector(lanes, BitsOf<Vector<T>>);
  }

  // Lane i gets the total of row_at(i). Unless `vectors` is kMany or more, the rows follow each
  // other, and each fits so many.
  template <bool AreAlike, class RowAt>
  static State fold_batch(const Op& op, int count, int vectors, int64_t ahead,
                          const RowAt& row_at) {
    if constexpr (sizeof(State) == kBytes && !kIsBinary && !kInPairs) {
      if (vectors < kMany && count == kWidth) {
        const auto of_rows = [&]<int N>(Index<N>) {
          if (N * kBytes <= kCacheLine) {
            const Row last = row_at(kWidth - 1);
            prefetch_range(row_at(0).first, last.first + last.length * sizeof(T) - row_at(0).first,
                           ahead);
          }
          return Pairing<Op>::template fold<kWidth>([&](int i) {
            const Row row = row_at(i);
            // Asked for all at once, longer rows would stall the loop with nothing to add.
            if (N * kBytes > kCacheLine) row.template prefetch<N * kBytes>(0, ahead);
            return fold_unrolled<N>(Pairing<Op>{}, N, [&](int k) {
              const bool is_whole = AreAlike && (k + 1) * kWidth <= row.length;
              return is_whole ? lift_whole(op, row, k) : lift_clipped(op, row, k);
            });
          });
        };
        return vectors == 1   ? of_rows(Index<1>{})
               : vectors == 2 ? of_rows(Index<2>{})
                              : of_rows(Index<4>{});
      }
    }
    State nodes[kWidth + 1];
    for (int i = 0; i < count; ++i) nodes[i] = condense(op, row_at(i), ahead);
    if constexpr (kBytes >= 32 && (Op::kAnyOrder || sizeof(State) == kBytes)) {
      if (count == kWidth)
        return Pairing<Op>::template fold<kWidth>([&](int i) { return nodes[i]; });
    }
    for (int left = count, width = 1; width < kWidth; width *= 2, left = (left + 1) / 2) {
      nodes[left] = State{};  // it fills only lanes that are not stored
      for (int i = 0; i < left; i += 2) nodes[i / 2] = Pairing<Op>::combine(nodes[i], nodes[i + 1]);
    }
    return nodes[0];
  }

  static State condense(const Op& op, const Row& row, int64_t ahead) {
    if constexpr (Op::kAnyOrder) {
      return condense_in_lanes(op, row.first, row.length, ahead);
    } else {
      if (row.length > kWidth) return condense_in_order(op, row, ahead);
      row.template prefetch<1>(0, ahead);
      return lift_clipped(op, row, 0);
    }
  }

  static State condense_in_order(const Op& op, Row row, int64_t ahead) {
    constexpr int kRun = 8;
    constexpr int kRunLength = kRun * kWidth;
    const Pairing<Op> pairing;
    Subtrees<Pairing<Op>, floor_log2(kLongestRow / kRunLength)> subtrees(pairing);
    for (; row.length - int{row.is_odd} >= kRunLength; row.advance(kRun)) {
      row.template prefetch<kRun * kBytes>(0, ahead);
      subtrees.push(pairing.template fold<kRun>([&](int i) { return lift_whole(op, row, i); }));
    }
    if (row.length == 0) return subtrees.total();
    const auto ragged_end = [&](int i) {
      if (i * kBytes % kCacheLine == 0) row.template prefetch<1>(i, ahead);
      return (i + 1) * kWidth < row.length ? lift_whole(op, row, i) : lift_clipped(op, row, i);
    };
    return subtrees.total(fold_unrolled<kRun>(pairing, ceil_div(row.length, kWidth), ragged_end));
  }

  static State condense_in_lanes(const Op& op, const char* row, int length, int64_t ahead) {
    Vector<T> place = lane_numbers<T>();
    State state = op.start(place);
    for (; length >= 4 * kWidth; length -= 4 * kWidth, row += 4 * kBytes, place += 4 * kWidth) {
      prefetch_far<4 * kBytes>(row, ahead);
      const auto x = make_array<4>([&]<int I>(Index<I>) { return load<T>(row + I * kBytes); });
      state = absorb_four(op, state, x, place, kWidth);
    }
    for (; length > 0; length -= kWidth, row += kBytes, place += kWidth) {
      prefetch_far<1>(row, ahead);
      state = op.absorb(state, load_first(row, min(length, kWidth), op.padding()), place);
    }
    return state;
  }
};

}  // namespace monofold::detail::cpu::simd
