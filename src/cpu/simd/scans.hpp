// Scans. A run of vectors is scanned by itself in registers, and then takes in each of the
// subtrees before it, the lowest first.
#pragma once

#include "cpu/simd/fold_columns.hpp"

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

template <class Op>
class Scans {
  using T = typename Op::Element;
  using V = Vector<T>;
  using State = typename Op::State;
  using Stored = typename Op::Stored;
  static constexpr int kWidth = kLanes<T>;
  // As many states as stay in registers.
  static constexpr int kRun = sizeof(State) == kBytes ? 8 : 2;
  static constexpr int kHeights = 63;

 public:
  [[gnu::flatten]] static void scan_rows(const Panel& given, const ScanResults& wanted) {
    const Panel panel = given;  // which no store can alias
    const ScanResults results = wanted;
    const Op op(panel.smallest);
    auto* stored = static_cast<Stored*>(results.before);
    State before[kHeights];
    for_each_height(panel.position, [&](int height) {
      const State state = op.load(stored + height, 1);
      before[height] = shuffle<first_lane>(state, state);
    });
    for (int row = 0; row < panel.count; ++row) {
      scan_row(op, panel.lines.first + row * panel.lines.stride,
               results.lines.first + row * results.lines.stride, panel.position, panel.length,
               results.readable, results.exclusive, before);
    }
    for_each_height(panel.position + (panel.length & -kWidth),
                    [&](int height) { op.store(stored + height, 1, before[height], 0); });
  }

  [[gnu::flatten]] static void scan_ragged(const Ragged& given, void* states) {
    const Ragged ragged = given;
    const Op op(ragged.smallest);
    State before[kHeights];
    for (int row = 0; row < ragged.rows; ++row) {
      const int64_t offset = ragged.bounds[row] * sizeof(T);
      const int length = ragged.bounds[row + 1] - ragged.bounds[row];
      scan_row(op, static_cast<const char*>(ragged.elements) + offset,
               static_cast<char*>(states) + offset, 0, length, length, false, before);
    }
  }

  [[gnu::flatten]] static void scan_columns(const Panel& given, const ScanResults& wanted) {
    const Panel panel = given;
    const ScanResults results = wanted;
    const Op op(panel.smallest);
    for (int line = 0; line < panel.length;) {
      if ((panel.position + line) % kRun == 0 && line + kRun <= results.readable) {
        sweep<kRun>(op, panel, results, line);
        line += kRun;
      } else {
        sweep<1>(op, panel, results, line++);
      }
    }
  }

 private:
  template <class Visit>
  static void for_each_height(int64_t position, const Visit& visit) {
    for (; position != 0; position &= position - 1) {
      visit(__builtin_ctzll(static_cast<uint64_t>(position)));
    }
  }

  // Scans the run, whose states are each scanned by themselves and have total(state) as their
  // total. Returns the total of all.
  template <int N, class Total>
  static State scan_run(const Op& op, Array<State, N>& run, const Total& total) {
    for_each_index<floor_log2(N)>([&]<int Level>(Index<Level>) {
      for_each_index<N>([&]<int I>(Index<I>) {
        constexpr int kHalf = 1 << Level;
        if constexpr ((I & kHalf) != 0) run[I] = op.combine(total(run[(I & -kHalf) - 1]), run[I]);
      });
    });
    return total(run[N - 1]);
  }

  template <int N, class Subtree>
  static void take_in(const Op& op, Array<State, N>& run, int64_t position,
                      const Subtree& subtree) {
    for_each_height(position, [&](int height) {
      const State sibling = subtree(height);
      for_each_index<N>([&]<int I>(Index<I>) { run[I] = op.combine(sibling, run[I]); });
    });
  }

  // What an exclusive scan has at the position.
  template <class Subtree>
  static V result_before(const Op& op, int64_t position, const Subtree& subtree) {
    if (position == 0) return op.finish(op.identity());
    Array<State, 1> total = {subtree(__builtin_ctzll(static_cast<uint64_t>(position)))};
    take_in(op, total, position & (position - 1), subtree);
    return op.finish(total[0]);
  }

  // Joins the subtree that starts at the position with its left siblings. Returns its new height.
  template <class Subtree>
  static int close(const Op& op, State& total, int64_t position, int height,
                   const Subtree& subtree) {
    for (; (position >> height & 1) != 0; ++height) total = op.combine(subtree(height), total);
    return height;
  }

  static State scan_lanes(const Op& op, State state) {
    for_each_index<floor_log2(kWidth)>([&]<int Level>(Index<Level>) {
      const State joined = op.combine(shuffle<left_total<1 << Level>>(state, state), state);
      state = shuffle<second_in_right_half<1 << Level>>(state, joined);
    });
    return state;
  }

  // Each of `before` has one subtree's total in all its lanes.
  static void scan_row(const Op& op, const char* from, char* to, int64_t position, int length,
                       int readable, bool exclusive, State* before) {
    const auto subtree = [&](int height) { return before[height]; };
    V previous = exclusive ? result_before(op, position, subtree) : V{};
    const auto step = [&]<int N>(Index<N>, const auto& read, const auto& write) {
      prefetch<N * kBytes>(from);
      prefetch<N * kBytes>(to);
      auto run = make_array<N>(
          [&]<int I>(Index<I>) { return scan_lanes(op, op.lift(read(from + I * kBytes))); });
      State total = scan_run(op, run, [](State state) { return shuffle<last_lane>(state, state); });
      take_in(op, run, position, subtree);
      if (length >= N * kWidth) {
        const int height = close(op, total, position, floor_log2(N * kWidth), subtree);
        before[height] = total;
      }
      auto results = make_array<N>([&]<int I>(Index<I>) { return as_result(op.finish(run[I])); });
      if (exclusive) {
        for_each_index<N>([&]<int I>(Index<I>) {
          const V own = results[I];
          results[I] = shuffle<lane_before>(as_result(previous), own);
          previous = own;
        });
      }
      for_each_index<N>([&]<int I>(Index<I>) { write(to + I * kBytes, results[I]); });
      from += N * kBytes;
      to += N * kBytes;
      position += N * kWidth;
      length -= N * kWidth;
      readable -= N * kWidth;
    };

    while (length > 0) {
      if (readable >= kRun * kWidth && position % (kRun * kWidth) == 0) {
        step(
            Index<kRun>{}, [](const char* address) { return load<T>(address); },
            [](char* address, V v) { store(address, v); });
      } else {
        step(
            Index<1>{},
            [&](const char* address) { return load_first(address, min(readable, kWidth), V{}); },
            [&](char* address, V v) { store_first(address, min(length, kWidth), v); });
      }
    }
  }

  // Scans N lines, across all the columns.
  template <int N>
  static void sweep(const Op& op, const Panel& panel, const ScanResults& results, int line) {
    const Lines from = {panel.lines.first + line * panel.lines.stride, panel.lines.stride};
    const Lines to = {results.lines.first + line * results.lines.stride, results.lines.stride};
    const int64_t read_ahead = sweep_ahead(from, kRun, panel.count * sizeof(T));
    const int64_t write_ahead = sweep_ahead(to, kRun, panel.count * sizeof(T));
    const int64_t position = panel.position + line;
    for (int column = 0; column < panel.count; column += kWidth) {
      const int lanes = min(kWidth, panel.count - column);
      const int readable = N > 1 || line < results.readable ? lanes : 0;
      Stored* before = static_cast<Stored*>(results.before) + column;
      const auto subtree = [&](int height) {
        return op.load(before + height * results.before_stride, lanes);
      };

      auto run = make_array<N>([&]<int I>(Index<I>) {
        const char* address = from.first + I * from.stride + column * sizeof(T);
        prefetch<1>(address, read_ahead);
        return op.lift(load_first(address, readable, V{}));
      });
      State total = scan_run(op, run, [](State state) { return state; });
      take_in(op, run, position, subtree);
      V previous = results.exclusive ? result_before(op, position, subtree) : V{};
      const int height = close(op, total, position, floor_log2(N), subtree);
      op.store(before + height * results.before_stride, lanes, total, 0);

      for_each_index<N>([&]<int I>(Index<I>) {
        char* address = to.first + I * to.stride + column * sizeof(T);
        const V own = op.finish(run[I]);
        prefetch<1>(address, write_ahead);
        store_first(address, lanes, as_result(results.exclusive ? previous : own));
        previous = own;
      });
    }
  }
};

}  // namespace monofold::detail::cpu::simd
