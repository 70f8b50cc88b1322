// Folds sequences that lie side by side, one in each lane. A few lines at a time are swept across a
// strip of columns, which reads memory as that many streams.
#pragma once

#include <monofold/core/tree.hpp>

#include "simd/states.hpp"

namespace monofold::detail::cpu::simd {

// Where to prefetch in a sweep of `run` lines, each of which has so many bytes in use.
class SweepAhead {
 public:
  static constexpr int kAlong = 1024;

  // `next` is the distance to the sweep that follows.
  SweepAhead(int64_t next, int run, int bytes)
      : turn_(bytes - kAlong),
        beyond_(bytes >= 2 * kAlong ? next - turn_ : next * ceil_div(kPageBytes, run * bytes)) {
    if (bytes < 2 * kAlong) turn_ = 0;
  }

  // The distance from a place so many bytes into its line.
  int64_t from(int bytes) const { return bytes < turn_ ? kAlong : beyond_; }

 private:
  int turn_;
  int64_t beyond_;
};

template <class Op>
class ColumnFolds {
  using T = typename Op::Element;
  using State = typename Op::State;
  static constexpr int kWidth = kLanes<T>;
  static constexpr int kRun = 8;
  static constexpr int kDepth = Op::kAnyOrder ? 1 : floor_log2(kLongestColumn / kRun) + 1;
  // In vectors. Long lines are read fastest, but their states have to fit the stack.
  static constexpr int kStrip =
      min<int>(kStripBytes / kBytes, (128 << 10) / kDepth / sizeof(State));

 public:
  [[gnu::flatten]] static void fold(const Panel& panel, void* states) {
    const Op op(panel.smallest);
    if (panel.count <= kWidth) {
      return op.store(static_cast<typename Op::Stored*>(states), panel.count,
                      fold_narrow(op, panel), panel.position);
    }
    if constexpr (sizeof(State) == kBytes) {
      if (panel.length < kRun) return fold_short(op, panel, states);
    }
    for (int first = 0; first < panel.count; first += kStrip * kWidth) {
      const int count = min(kStrip * kWidth, panel.count - first);
      State totals[kDepth][kStrip];
      fold_strip(op, {panel.lines.first + first * sizeof(T), panel.lines.stride}, count,
                 panel.length, panel.prefetches, totals);
      for (int column = 0; column < count; column += kWidth) {
        op.store(static_cast<typename Op::Stored*>(states) + first + column,
                 min(kWidth, count - column), totals[0][column / kWidth], panel.position);
      }
    }
  }

 private:
  // Columns of less than a run need no stack. The last vector overlaps the one before.
  static void fold_short(const Op& op, const Panel panel, void* states) {
    for_each_index<kRun - 1>([&]<int Last>(Index<Last>) {
      if (panel.length != Last + 1) return;
      for (int done = 0; done < panel.count; done += kWidth) {
        const int first = min(done, panel.count - kWidth);
        const State total = fold_unrolled<ceil_pow2(Last + 1)>(op, Last + 1, [&](int i) {
          const char* address = panel.lines.first + i * panel.lines.stride + first * sizeof(T);
          if (panel.prefetches) prefetch_line(address, SweepAhead::kAlong);
          return op.lift(load<T>(address));
        });
        op.store(static_cast<typename Op::Stored*>(states) + first, kWidth, total, panel.position);
      }
    });
  }

  // Reads each of at most N lines once, in order.
  template <int N, class Read>
  static State absorb_lines(const Op& op, State state, int count, int first, const Read& read) {
    const Vector<T> place = splat(static_cast<T>(first));
    int done = 0;
    for_each_index<N / 4>([&]<int Four>(Index<Four>) {
      if (4 * Four + 4 > count) return;
      const auto x = make_array<4>([&]<int I>(Index<I>) { return read(4 * Four + I); });
      state = absorb_four(op, state, x, place + T{4 * Four}, 1);
      done += 4;
    });
    for (; done < count; ++done) state = op.absorb(state, read(done), place + static_cast<T>(done));
    return state;
  }

  // One vector holds a line. If the lines are close, its other lanes may read on towards the next.
  static State fold_narrow(const Op& op, const Panel& panel) {
    Lines lines = panel.lines;
    const int count = panel.count;
    const int length = panel.length;
    const int64_t ahead = panel.prefetches ? kFoldAheadBytes : 0;
    constexpr int kLines = Op::kAnyOrder ? 16 : sizeof(State) == kBytes ? 32 : 4;
    const bool are_close = lines.stride >= int64_t{sizeof(T)} && lines.stride <= kCacheLine;
    const int unmasked = are_close ? length - kWidth : 0;
    Subtrees<Op, floor_log2(kLongestRow / kLines)> subtrees(op);
    for (int line = 0; line < length; line += kLines) {
      const auto take = [&](int run, const auto& read) {
        const auto next = [&] {
          const Vector<T> x = read(lines.first);
          lines.first += lines.stride;
          return x;
        };
        if constexpr (Op::kAnyOrder) {
          const Vector<T> place = splat(static_cast<T>(line));
          subtrees.push(absorb_lines<kLines>(op, op.start(place), run, line,
                                             [&](int /*i*/) { return next(); }));
        } else {
          subtrees.push(fold_unrolled<kLines>(op, run, [&](int /*i*/) { return op.lift(next()); }));
        }
      };
      if (line + kLines <= unmasked) {
        prefetch_range(lines.first, kLines * lines.stride, ahead);
        take(kLines, [](const char* address) { return load<T>(address); });
      } else {
        take(min(kLines, length - line), [&](const char* address) {
          if (ahead != 0) prefetch_line(address, kPageBytes / kCacheLine * lines.stride);
          return load_first(address, count, Vector<T>{});
        });
      }
    }
    return subtrees.total();
  }

  // `waiting` is a stack of the subtrees that have no right sibling yet. The totals end up in its
  // first line.
  static void fold_strip(const Op& op, Lines lines, int count, int length, bool prefetches,
                         State (*waiting)[kStrip]) {
    const int bytes = count * sizeof(T);
    SweepAhead ahead(kRun * lines.stride, kRun, bytes);
    int depth = 0;
    for (int line = 0; line < length; line += kRun, lines.first += kRun * lines.stride) {
      const int run = min(kRun, length - line);
      const int closed = line + run == length ? depth : __builtin_ctz(~(line / kRun));
      // The first lines of the next strip follow the last of this one.
      if (line + run == length && bytes >= kPageBytes)
        ahead = {bytes - line * lines.stride, kRun, bytes};
      const auto take = [&](int vector, int lines_in_run, const auto& read) {
        const auto element = [&](int i) {
          const char* address = lines.first + i * lines.stride + vector * kBytes;
          if (prefetches) prefetch_line(address, ahead.from(vector * kBytes));
          return read(address);
        };
        if constexpr (Op::kAnyOrder) {
          const State state = line == 0 ? op.start(Vector<T>{}) : waiting[0][vector];
          waiting[0][vector] = absorb_lines<kRun>(op, state, lines_in_run, line, element);
        } else {
          State state =
              fold_unrolled<kRun>(op, lines_in_run, [&](int i) { return op.lift(element(i)); });
          for (int i = 1; i <= closed; ++i) state = op.combine(waiting[depth - i][vector], state);
          waiting[depth - closed][vector] = state;
        }
      };

      int vector = 0;
      for (; (run == kRun || Op::kAnyOrder) && vector < count / kWidth; ++vector) {
        take(vector, Op::kAnyOrder ? run : kRun,
             [](const char* address) { return load<T>(address); });
      }
      for (; vector * kWidth < count; ++vector) {
        const int lanes = min(kWidth, count - vector * kWidth);
        take(vector, run, [&](const char* address) {
          return lanes == kWidth ? load<T>(address) : load_first(address, lanes, Vector<T>{});
        });
      }
      depth += 1 - closed;
    }
  }
};

}  // namespace monofold::detail::cpu::simd
