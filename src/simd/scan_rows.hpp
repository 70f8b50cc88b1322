// Scans sequences whose own elements are neighbours.
#pragma once

#include "simd/scan_runs.hpp"

namespace monofold::detail::cpu::simd {

// In the scan of a subtree of 2 * Width lanes, those of the right half take in the left's last.
template <int Width>
constexpr int left_total(int lane, int /*lanes*/) {
  return (lane & -2 * Width) + Width - 1;
}
template <int Width>
constexpr int second_in_right_half(int lane, int lanes) {
  return (lane & Width) != 0 ? lanes + lane : lane;
}
inline constexpr int last_lane(int /*lane*/, int lanes) { return lanes - 1; }
inline constexpr int lane_before(int lane, int lanes) { return lanes - 1 + lane; }
inline constexpr int first_lane(int /*lane*/, int /*lanes*/) { return 0; }

template <class Op, class State>
State scan_lanes(const Op& op, State state) {
  for_each_index<floor_log2(kLanes<typename Op::Element>)>([&]<int Level>(Index<Level>) {
    const State joined = op.combine(shuffle<left_total<1 << Level>>(state, state), state);
    state = shuffle<second_in_right_half<1 << Level>>(state, joined);
  });
  return state;
}

template <class Op>
class RowScans {
  using T = typename Op::Element;
  using V = Vector<T>;
  using State = typename Op::State;
  using Stored = typename Op::Stored;
  static constexpr int kWidth = kLanes<T>;
  using Runs = ScanRuns<Op>;
  static constexpr int kRun = Runs::kRun;
  static constexpr int kHeights = 63;

 public:
  [[gnu::flatten]] static void scan(const Panel& given, const ScanResults& wanted) {
    const Panel panel = given;  // which no store can alias
    const ScanResults results = wanted;
    const Op op(panel.smallest);
    auto* stored = static_cast<Stored*>(results.before);
    State before[kHeights];
    for_each_height(panel.position, [&](int height) {
      const State state = op.load(stored + height * results.before_stride, 1);
      before[height] = shuffle<first_lane>(state, state);
    });
    Writer writer(results.bypass_cache, results.prefetches);
    for (int row = 0; row < panel.count; ++row) {
      const Row each = {panel.lines.first + row * panel.lines.stride,
                        results.lines.first + row * results.lines.stride,
                        panel.position,
                        panel.length,
                        results.readable,
                        results.exclusive,
                        panel.jump,
                        panel.prefetches};
      scan_row(op, each, before, writer);
    }
    for_each_height(panel.position + (panel.length & -kWidth), [&](int height) {
      op.store(stored + height * results.before_stride, 1, before[height], 0);
    });
  }

  [[gnu::flatten]] static void scan_ragged(const Ragged& given, void* states) {
    const Ragged ragged = given;
    const Op op(ragged.smallest);
    State before[kHeights];
    Writer writer(false);
    for (int row = 0; row < ragged.rows; ++row) {
      const int64_t offset = ragged.bounds[row] * sizeof(T);
      const int length = ragged.bounds[row + 1] - ragged.bounds[row];
      const char* from = static_cast<const char*>(ragged.elements) + offset;
      scan_row(op, {from, static_cast<char*>(states) + offset, 0, length, length, false, 0, true},
               before, writer);
    }
  }

 private:
  struct Row {
    const char* from;
    char* to;
    int64_t position;
    int length;
    int readable;
    bool exclusive;
    int64_t jump;
    bool prefetches;
  };

  // Each of `before` has one subtree's total in all its lanes.
  static void scan_row(const Op& op, Row row, State* before, Writer& writer) {
    const auto subtree = [&](int height) { return before[height]; };
    V previous = row.exclusive ? as_result(Runs::result_before(op, row.position, subtree)) : V{};
    // A ragged step is one vector, which may have fewer elements than it holds.
    const auto step = [&]<int N, int IsRagged>(Index<N>, Index<IsRagged>) {
      const int count = IsRagged ? min(row.length, N * kWidth) : N * kWidth;
      row.jump != 0 ? prefetch_next_run<N * kBytes>(row.from, row.jump)
                    : prefetch<N * kBytes>(row.from, row.prefetches ? kAheadBytes : 0);
      char* to = writer.next<N * kBytes>(row.to, count * sizeof(T));
      auto run = make_array<N>([&]<int I>(Index<I>) {
        const char* from = row.from + I * kBytes;
        return scan_lanes(op, op.lift(IsRagged ? load_first(from, min(row.readable, kWidth), V{})
                                               : load<T>(from)));
      });
      State total =
          Runs::scan_run(op, run, [](State state) { return shuffle<last_lane>(state, state); });
      Runs::take_in(op, run, row.position, subtree);
      if (count == N * kWidth) {
        const int height = Runs::close(op, total, row.position, floor_log2(N * kWidth), subtree);
        before[height] = total;
      }
      auto results = as_results(make_array<N>([&]<int I>(Index<I>) { return op.finish(run[I]); }));
      if (row.exclusive) {
        for_each_index<N>([&]<int I>(Index<I>) {
          const V own = results[I];
          results[I] = shuffle<lane_before>(previous, own);
          previous = own;
        });
      }
      for_each_index<N>([&]<int I>(Index<I>) {
        IsRagged ? store_first(to, count, results[I]) : store(to + I * kBytes, results[I]);
      });
      row.from += N * kBytes;
      row.to += N * kBytes;
      row.position += N * kWidth;
      row.length -= N * kWidth;
      row.readable -= N * kWidth;
    };

    const auto has_whole = [&](int vectors) {
      return row.readable >= vectors * kWidth && (row.position & (vectors * kWidth - 1)) == 0;
    };
    while (row.length > 0) {
      if (has_whole(kRun)) {
        step(Index<kRun>{}, Index<0>{});
      } else if (kRun > 2 && has_whole(2)) {
        step(Index<2>{}, Index<0>{});
      } else {
        step(Index<1>{}, Index<1>{});
      }
    }
  }
};

}  // namespace monofold::detail::cpu::simd
