// Scans recurrences that lie side by side, one in each lane.
#pragma once

#include "simd/recurrence_runs.hpp"

namespace monofold::detail::cpu::simd {

// A run has many lines, since a sibling costs more to make plain than to take in. They go through
// buffers, or lines a power of two apart would push each other out of the cache.
template <class T, class Gate>
class RecurrenceColumns {
  using Runs = RecurrenceRuns<T, Gate>;
  using Place = typename Runs::Place;
  using Map = typename Runs::Map;
  using V = Vector<double>;
  using State = ScaledMap<T, V>;

  static constexpr int kWidth = Runs::kWidth;
  static constexpr int kRun = 16;
  static constexpr int kVectors = 32 / kWidth;  // across a block
  static constexpr int kBlockWidth = kVectors * kWidth;
  static constexpr int kFields = sizeof(State) / kBytes;

 public:
  [[gnu::flatten]] static void scan(const Panel& given, const ScanResults& wanted) {
    const Panel panel = given;  // which no store can alias
    const ScanResults results = wanted;
    for (int line = 0; line < panel.length;) {
      if ((panel.position + line) % kRun == 0 && line + kRun <= results.readable) {
        sweep<kRun>(panel, results, line, kRun);
        line += kRun;
      } else {
        sweep<1>(panel, results, line, line < results.readable ? 1 : 0);
        ++line;
      }
    }
  }

 private:
  template <int N>
  struct alignas(kCacheLine) Block {
    Gate gates[N][kBlockWidth];
    T terms[N][kBlockWidth];
    T results[N][kBlockWidth];
  };

  // Copies a sweep's lines of one array, block by block, and prefetches those of a later block.
  template <class Element>
  class Cursor {
   public:
    Cursor(const Lines& lines, int line, int run, int count)
        : first_(lines.first + line * lines.stride),
          stride_(lines.stride),
          count_(count),
          to_next_sweep_(run * stride_ - max(round_up(count, kBlockWidth) - kAhead, 0) * kSize) {}

    void start_block(int first) {
      next_ = first_ + first * kSize;
      width_ = count_ - first;
      ahead_ = width_ > kAhead ? kAhead * kSize : to_next_sweep_;
    }

    // The rest of the line gets the padding.
    void read(Element* to, Element padding) {
      const char* from = advance();
      if (width_ >= kBlockWidth) return copy(to, from);
      for (int i = 0; i < kBlockWidth; i += kLanes<Element>) {
        store(to + i, load_clipped(from + i * sizeof(Element), width_ - i, splat(padding)));
      }
    }

    void write(const Element* from) {
      char* to = advance();
      if (width_ >= kBlockWidth) return copy(to, from);
      for (int i = 0; i < width_; i += kLanes<Element>) {
        store_first(to + i * sizeof(Element), min(width_ - i, kLanes<Element>),
                    load<Element>(from + i));
      }
    }

   private:
    static constexpr int kSize = sizeof(Element);
    static constexpr int kAhead = 3 * kBlockWidth;

    static void copy(void* to, const void* from) {
      __builtin_memcpy(to, from, kBlockWidth * kSize);
    }

    char* advance() {
      for_each_index<kBlockWidth * kSize / kCacheLine>(
          [&]<int I>(Index<I>) { prefetch_line<Cache::second>(next_, ahead_ + I * kCacheLine); });
      return std::exchange(next_, next_ + stride_);
    }

    char* first_;
    int64_t stride_;
    int count_;
    int64_t to_next_sweep_;
    char* next_ = nullptr;
    int width_ = 0;
    int64_t ahead_ = 0;
  };

  // Scans N lines, across all the columns. `readable` is N or 0. While one block is scanned, the
  // one before is written and the next is read.
  template <int N>
  static void sweep(const Panel& panel, const ScanResults& results, int line, int readable) {
    Block<N> blocks[2];
    Cursor<T> to(results.lines, line, N, panel.count);
    Cursor<Gate> gates(panel.lines, line, N, readable == 0 ? 0 : panel.count);
    Cursor<T> terms(panel.second, line, N, readable == 0 ? 0 : panel.count);
    for (int first = -kBlockWidth, turn = 0; first < panel.count + kBlockWidth;
         first += kBlockWidth, turn ^= 1) {
      Block<N>& other = blocks[turn ^ 1];
      to.start_block(first - kBlockWidth);
      gates.start_block(first + kBlockWidth);
      terms.start_block(first + kBlockWidth);
      int moved = 0;
      const auto move_lines = [&](int end) {
        for (; moved < end; ++moved) {
          if (first > 0) to.write(other.results[moved]);
          if (first + kBlockWidth >= panel.count) continue;
          gates.read(other.gates[moved], 1);
          terms.read(other.terms[moved], 0);
        }
      };
      const Place place = {panel.position + line, results.exclusive,
                           static_cast<typename Runs::Stored*>(results.before) + max(first, 0),
                           results.before_stride};
      const int width = first < 0 ? 0 : min(kBlockWidth, panel.count - first);
      scan_block(place, blocks[turn], width, readable, move_lines);
      move_lines(N);
    }
  }

  // Calls meanwhile(lines) now and then, with a share of N that grows as the work does.
  template <int N, class Meanwhile>
  static void scan_block(const Place& first, Block<N>& block, int width, int readable,
                         const Meanwhile& meanwhile) {
    const auto place_of = [&](int column) {
      return Place{first.position, first.exclusive, first.before + column, first.before_stride};
    };
    Map totals[kVectors];
    unsigned exact = 0;
    for (int column = 0; column < width; column += kWidth) {
      meanwhile((column + kWidth) * N / kBlockWidth);
      const int lanes = min(kWidth, width - column);
      if (try_runs(place_of(column), block, column, lanes, totals[column / kWidth])) [[likely]] {
        exact |= 1U << column / kWidth;
        continue;
      }
      for (int i = column; i < column + lanes; ++i) {
        Runs::template scan_exactly<N>(place_of(i), reinterpret_cast<char*>(block.gates[0] + i),
                                       reinterpret_cast<char*>(block.terms[0] + i),
                                       reinterpret_cast<char*>(block.results[0] + i), kBlockWidth,
                                       N, readable);
      }
    }
    // In a loop of their own, these long chains of instructions overlap.
    for (int column = 0; column < width; column += kWidth) {
      if ((exact >> column / kWidth & 1) == 0) continue;
      close(place_of(column), min(kWidth, width - column), totals[column / kWidth], floor_log2(N));
    }
  }

  static State subtree(const Place& place, int lanes, int height) {
    if (lanes == kWidth)
      return bit_cast<State>(load_states<double, kFields>(place.subtree(height), kWidth));
    return bit_cast<State>(load_states<double, kFields>(place.subtree(height), lanes));
  }

  // An exact run has only finite siblings, so no NaN needs settling.
  static void close(const Place& place, int lanes, const Map& total, int height) {
    State state = AffineRun<T, V, 1>::state_of(total);
    for (; place.position >> height & 1; ++height)
      state = state.after(subtree(place, lanes, height));
    const auto fields = bit_cast<States<double, kFields>>(state);
    lanes == kWidth ? store_states(place.subtree(height), kWidth, fields)
                    : store_states(place.subtree(height), lanes, fields);
  }

  // In shares that stay in registers. Tells whether the results are exact.
  template <int N>
  static bool try_runs(const Place& place, Block<N>& block, int column, int lanes, Map& total) {
    constexpr int kShare = min(N, 8);
    constexpr int kShares = N / kShare;
    AffineSiblings<T, V> siblings;
    Map above[kMaxHeight];
    int count = 0;
    for_each_height(place.position, [&](int height) {
      siblings.pass(subtree(place, lanes, height), [&](const Map& map) { above[count++] = map; });
    });
    Map earlier_shares[floor_log2(kShares) + 1];  // by height
    for (int share = 0; share < kShares; ++share) {
      AffineRun<T, V, kShare, kShares> run{make_array<kShare>([&]<int I>(Index<I>) {
        return Runs::load_map(block.gates[share * kShare + I] + column,
                              block.terms[share * kShare + I] + column);
      })};
      if (!run.is_in_bounds()) [[unlikely]]
        return false;
      total = run.scan();
      if (place.exclusive) run.make_exclusive();
      for_each_height(share, [&](int height) { run.take_in(earlier_shares[height]); });
      for (int i = 0; i < count; ++i) run.take_in(above[i]);
      if (!siblings.suit(run)) [[unlikely]]
        return false;
      for_each_index<kShare>([&]<int I>(Index<I>) {
        Runs::store_results(block.results[share * kShare + I] + column, run.maps[I].term);
      });
      int height = 0;
      for (; share >> height & 1; ++height) total = total.after(earlier_shares[height]);
      earlier_shares[height] = total;
    }
    return Runs::is_finite(total.term);
  }
};

}  // namespace monofold::detail::cpu::simd
