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
  static constexpr bool kHasTwoInputs = requires { Op::kHasTwoInputs; };
  // As many states as stay in registers.
  static constexpr int kRun = sizeof(State) == kBytes ? 8 : kHasTwoInputs ? 4 : 2;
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
    Writer writer(results.bypass_cache);
    for (int row = 0; row < panel.count; ++row) {
      const Row each = {Source::of(panel, row),
                        results.lines.first + row * results.lines.stride,
                        panel.position,
                        panel.length,
                        results.readable,
                        results.exclusive,
                        panel.jump};
      scan_row(op, each, before, writer);
    }
    for_each_height(panel.position + (panel.length & -kWidth),
                    [&](int height) { op.store(stored + height, 1, before[height], 0); });
  }

  [[gnu::flatten]] static void scan_ragged(const Ragged& given, void* states) {
    const Ragged ragged = given;
    const Op op(ragged.smallest);
    State before[kHeights];
    Writer writer(false);
    for (int row = 0; row < ragged.rows; ++row) {
      const int64_t offset = ragged.bounds[row] * sizeof(T);
      const int length = ragged.bounds[row + 1] - ragged.bounds[row];
      const Source from = {static_cast<const char*>(ragged.elements) + offset, nullptr};
      scan_row(op, {from, static_cast<char*>(states) + offset, 0, length, length, false, 0}, before,
               writer);
    }
  }

  [[gnu::flatten]] static void scan_columns(const Panel& given, const ScanResults& wanted) {
    const Panel panel = given;
    const ScanResults results = wanted;
    const Op op(panel.smallest);
    // Other lines would have too many ragged ends.
    const bool bypasses =
        results.bypass_cache && (is_packed(panel, results) || panel.count >= 4 * kChunk);
    const int bytes = panel.count * sizeof(T);
    const Sweeps sweeps = {{kRun * panel.lines.stride, kRun, bytes},
                           {kRun * results.lines.stride, kRun, bytes}};
    auto writers = make_array<kRun>([&](auto /*line*/) { return Writer(bypasses); });
    for (int line = 0; line < panel.length;) {
      if ((panel.position + line) % kRun == 0 && line + kRun <= results.readable) {
        sweep<kRun>(op, panel, results, line, sweeps, writers.items);
        line += kRun;
      } else {
        sweep<1>(op, panel, results, line++, sweeps, writers.items);
      }
    }
  }

 private:
  // Columns are written so many at a time.
  static constexpr int kChunk = 256 / sizeof(T);

  // An element of each input.
  struct Source {
    const char* first;
    const char* second;

    static Source of(const Panel& panel, int line) {
      return {panel.lines.first + line * panel.lines.stride,
              kHasTwoInputs ? panel.second.first + line * panel.second.stride : nullptr};
    }
    Source operator+(int64_t bytes) const {
      return {first + bytes, kHasTwoInputs ? second + bytes : nullptr};
    }
    template <class Visit>
    void for_each(const Visit& visit) const {
      visit(first);
      if constexpr (kHasTwoInputs) visit(second);
    }
    template <class Read>
    State lift(const Op& op, const Read& read) const {
      if constexpr (kHasTwoInputs) {
        return op.lift(read(first), read(second));
      } else {
        return op.lift(read(first));
      }
    }
  };

  struct Sweeps {
    SweepAhead reads;
    SweepAhead writes;
  };

  struct Row {
    Source from;
    char* to;
    int64_t position;
    int length;
    int readable;
    bool exclusive;
    int64_t jump;
  };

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
      if constexpr (requires { op.take_in(sibling, run); }) {
        op.take_in(sibling, run);
      } else {
        for_each_index<N>([&]<int I>(Index<I>) { run[I] = op.combine(sibling, run[I]); });
      }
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
  static void scan_row(const Op& op, Row row, State* before, Writer& writer) {
    const auto subtree = [&](int height) { return before[height]; };
    V previous = row.exclusive ? as_result(result_before(op, row.position, subtree)) : V{};
    // A ragged step is one vector, which may have fewer elements than it holds.
    const auto step = [&]<int N, int IsRagged>(Index<N>, Index<IsRagged>) {
      const int count = IsRagged ? min(row.length, N * kWidth) : N * kWidth;
      row.from.for_each([&](const char* from) {
        row.jump != 0 ? prefetch_next_run<N * kBytes>(from, row.jump) : prefetch<N * kBytes>(from);
      });
      char* to = writer.next<N * kBytes>(row.to, count * sizeof(T));
      auto run = make_array<N>([&]<int I>(Index<I>) {
        return scan_lanes(op, (row.from + I * kBytes).lift(op, [&](const char* from) {
          return IsRagged ? load_first(from, min(row.readable, kWidth), V{}) : load<T>(from);
        }));
      });
      State total = scan_run(op, run, [](State state) { return shuffle<last_lane>(state, state); });
      take_in(op, run, row.position, subtree);
      if (count == N * kWidth) {
        const int height = close(op, total, row.position, floor_log2(N * kWidth), subtree);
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
      row.from = row.from + N * kBytes;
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

  // Whether one writer can take a sweep's results at once.
  static bool is_packed(const Panel& panel, const Results& results) {
    return panel.count <= kChunk && results.lines.stride == panel.count * int64_t{sizeof(T)};
  }

  // Scans N lines, across all the columns.
  template <int N>
  static void sweep(const Op& op, const Panel& panel, const ScanResults& results, int line,
                    const Sweeps& sweeps, Writer* writers) {
    const Lines to = {results.lines.first + line * results.lines.stride, results.lines.stride};
    const int bytes = panel.count * sizeof(T);
    const int64_t position = panel.position + line;
    const bool prefetches_results = !writers[0].bypasses_cache();
    char* const packed =
        is_packed(panel, results) ? writers[0].place(to.first, N * bytes) : nullptr;
    for (int chunk = 0; chunk < panel.count; chunk += kChunk) {
      const int width = min(kChunk, panel.count - chunk);
      const auto places = make_array<N>([&]<int I>(Index<I>) {
        if (packed != nullptr) return packed + I * bytes;
        return writers[I].place(to.first + I * to.stride + chunk * sizeof(T), width * sizeof(T));
      });
      const auto scan_vector = [&](int column, int lanes, const auto& read) {
        const int along = (chunk + column) * sizeof(T);
        const int64_t read_ahead = sweeps.reads.from(along);
        const int64_t write_ahead = sweeps.writes.from(along);
        Stored* before = static_cast<Stored*>(results.before) + chunk + column;
        const auto subtree = [&](int height) {
          return op.load(before + height * results.before_stride, lanes);
        };
        const auto from =
            make_array<N>([&]<int I>(Index<I>) { return Source::of(panel, line + I) + along; });
        const auto for_each_address = [&](const auto& visit) {
          for_each_index<N>([&]<int I>(Index<I>) { from[I].for_each(visit); });
        };
        const bool starts_line = along % kCacheLine == 0;
        if (starts_line && panel.jump != 0) {
          for_each_address([&](const char* address) { prefetch_next_run<1>(address, panel.jump); });
        } else if (starts_line) {
          for_each_address([&](const char* address) { prefetch_line(address, read_ahead); });
        }
        auto run = make_array<N>([&]<int I>(Index<I>) { return from[I].lift(op, read); });
        State total = scan_run(op, run, [](State state) { return state; });
        take_in(op, run, position, subtree);
        const V previous = results.exclusive ? result_before(op, position, subtree) : V{};
        const int height = close(op, total, position, floor_log2(N), subtree);
        op.store(before + height * results.before_stride, lanes, total, 0);

        auto own = make_array<N>([&]<int I>(Index<I>) { return op.finish(run[I]); });
        if (results.exclusive) {
          own = make_array<N>(
              [&]<int I>(Index<I>) { return I == 0 ? previous : own[max(I - 1, 0)]; });
        }
        own = as_results(own);
        for_each_index<N>([&]<int I>(Index<I>) {
          if (prefetches_results) prefetch_line(places[I] + column * sizeof(T), write_ahead);
          store_first(places[I] + column * sizeof(T), lanes, own[I]);
        });
      };

      int column = 0;
      for (; N > 1 && column + kWidth <= width; column += kWidth) {
        scan_vector(column, kWidth, [](const char* from) { return load<T>(from); });
      }
      for (; column < width; column += kWidth) {
        const int lanes = min(kWidth, width - column);
        const int readable = N > 1 || line < results.readable ? lanes : 0;
        scan_vector(column, lanes,
                    [&](const char* from) { return load_first(from, readable, V{}); });
      }
    }
  }
};

}  // namespace monofold::detail::cpu::simd
