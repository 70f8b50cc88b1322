// The plain fractions of products, for the general vector path's scans. An element takes in a
// sibling for each set bit of its position, which is quicker in registers than in a sweep for each.
#pragma once

#include <monofold/detail/cpu/lanes.hpp>

#include "simd/doubles.hpp"
#include "simd/scan_runs.hpp"

namespace monofold::detail::cpu::simd {

template <class T>
class Fractions {
  using V = Vector<double>;
  static constexpr int kWidth = kLanes<double>;
  static constexpr int kVectors = kPackLanes / kWidth;

  struct Op {
    using Element = double;
    using State = PartsAs<T, Doubled<Real<T>, V>>;

    static State combine(const State& earlier, const State& later) { return earlier * later; }
  };
  using State = typename Op::State;
  using Runs = ScanRuns<Op>;
  static constexpr int kFields = sizeof(State) / kBytes;
  static constexpr int kFieldBytes = kPackLanes * sizeof(double);
  static constexpr int kPackBytes = kFields * kFieldBytes;
  // As many states as stay in registers.
  static constexpr int kRun = kFields == 1 ? 8 : 4;

 public:
  [[gnu::flatten]] static void scan(const Panel& given, char* states) {
    constexpr int kHeights = 9;
    const Panel panel = given;  // which no store can alias
    const int line_bytes = ceil_div(panel.count, kPackLanes) * kPackBytes;
    for (int lane = 0; lane < panel.count; lane += kPackLanes, states += kPackBytes) {
      const char* elements = panel.lines.first + min(lane, panel.count - kPackLanes) * sizeof(T);
      State before[kVectors][kHeights];
      const auto scan_run = [&]<int N>(Index<N>, int line) {
        const char* from = elements + line * panel.lines.stride;
        for (int i = 0; panel.jump != 0 && i < N; ++i) {
          prefetch_next_tile(from + i * panel.lines.stride, panel.jump, kPackLanes * sizeof(T));
        }
        for (int vector = 0; vector < kVectors; ++vector, from += kWidth * sizeof(T)) {
          const auto subtree = [&](int height) { return before[vector][height]; };
          auto run =
              make_array<N>([&]<int I>(Index<I>) { return lift(from + I * panel.lines.stride); });
          State total = Runs::scan_run(Op{}, run, [](const State& state) { return state; });
          Runs::take_in(Op{}, run, line, subtree);
          const int height = Runs::close(Op{}, total, line, floor_log2(N), subtree);
          before[vector][height] = total;
          store_run(states + line * line_bytes + vector * kBytes, line_bytes, run);
        }
      };
      int line = 0;
      for (; line + kRun <= panel.length; line += kRun) scan_run(Index<kRun>{}, line);
      for (; line < panel.length; ++line) scan_run(Index<1>{}, line);
    }
  }

  [[gnu::flatten]] static void take_in(const char* siblings, int count, int masked, char* states,
                                       int lines, int packs) {
    const int line_bytes = packs * kPackBytes;
    for (int vector = 0; vector < packs * kVectors; ++vector) {
      const int offset = vector / kVectors * kPackBytes + vector % kVectors * kBytes;
      const auto take = [&]<int N>(Index<N>, char* first) {
        auto run =
            make_array<N>([&]<int I>(Index<I>) { return load_state(first + I * line_bytes); });
        for (int i = 0; i < count; ++i) {
          const State sibling = load_state(siblings + i * line_bytes + offset);
          if (i < masked && 1 << i < kWidth) {
            const auto takes = (lane_numbers<int64_t>() & 1 << i) != 0;
            for_each_index<N>(
                [&]<int I>(Index<I>) { run[I] = select(takes, sibling * run[I], run[I]); });
          } else if (i >= masked || (vector * kWidth >> i & 1) != 0) {
            for_each_index<N>([&]<int I>(Index<I>) { run[I] = sibling * run[I]; });
          }
        }
        store_run(first, line_bytes, run);
      };
      int line = 0;
      for (; line + kRun <= lines; line += kRun)
        take(Index<kRun>{}, states + line * line_bytes + offset);
      for (; line < lines; ++line) take(Index<1>{}, states + line * line_bytes + offset);
    }
  }

 private:
  static State lift(const char* from) {
    if constexpr (kSame<T, double>) {
      return {load<double>(from), V{}};
    } else {
      const auto widen = [](const char* floats) {
        Vector<float, kBytes / 2> x;
        __builtin_memcpy(&x, floats, sizeof(x));
        return widen_lanes(x);
      };
      if constexpr (kIsComplex<T>) {
        const V a = widen(from);
        const V b = widen(from + kBytes / 2);
        return {settle(alternate_lanes<0>(a, b)), settle(alternate_lanes<1>(a, b))};
      } else {
        return widen(from);
      }
    }
  }

  static State of_fields(V first, [[maybe_unused]] V second) {
    if constexpr (kFields == 1) {
      return first;
    } else {
      return {first, second};
    }
  }

  template <int I>
  static V field_of(const State& state) {
    if constexpr (kFields == 1) {
      return state;
    } else {
      const auto& [first, second] = state;
      return I == 0 ? first : second;
    }
  }

  static State load_state(const char* from) {
    return of_fields(load<double>(from), load<double>(from + (kFields - 1) * kFieldBytes));
  }

  template <int N>
  static void store_run(char* to, int stride, const Array<State, N>& run) {
    for_each_index<N>([&]<int I>(Index<I>) {
      store(to + I * stride, field_of<0>(run[I]));
      if constexpr (kFields > 1) store(to + I * stride + kFieldBytes, field_of<1>(run[I]));
    });
  }

  template <class Mask>
  static State select(Mask mask, const State& a, const State& b) {
    return of_fields(mask ? field_of<0>(a) : field_of<0>(b),
                     mask ? field_of<1>(a) : field_of<1>(b));
  }
};

}  // namespace monofold::detail::cpu::simd
