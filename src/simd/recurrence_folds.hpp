// Folds recurrences. Threads that share a long scan do so for each other.
#pragma once

#include "simd/pairing.hpp"
#include "simd/recurrence_runs.hpp"

namespace monofold::detail::cpu::simd {

template <class T, class Gate>
class RecurrenceFolds {
  using Runs = RecurrenceRuns<T, Gate>;
  using Op = typename Runs::Op;
  using Stored = typename Runs::Stored;
  using Maps = typename Runs::Maps;
  using Map = typename Runs::Map;
  using V = Vector<double>;

  static constexpr int kWidth = Runs::kWidth;
  static constexpr int kRun = 8;  // in vectors

 public:
  [[gnu::flatten]] static void rows(const Panel& panel, void* states) {
    constexpr int kLength = kRun * kWidth;
    const Op op;
    for (int row = 0; row < panel.count; ++row) {
      Subtrees<Op, floor_log2(kLongestRow / kLength)> subtrees(op);
      for (int done = 0; done < panel.length; done += kLength) {
        const char* gates = panel.lines.first + row * panel.lines.stride + done * sizeof(Gate);
        const char* terms = panel.second.first + row * panel.second.stride + done * sizeof(T);
        prefetch_far<kLength * sizeof(Gate)>(gates, kFoldAheadBytes);
        prefetch_far<kLength * sizeof(T)>(terms, kFoldAheadBytes);
        const int count = min(kLength, panel.length - done);
        const auto load = [&](int some) {
          return make_array<kRun>([&]<int I>(Index<I>) {
            return Runs::load_map(gates + I * kWidth * sizeof(Gate), terms + I * kWidth * sizeof(T),
                                  some - I * kWidth);
          });
        };
        const AffineRun<T, V, kRun, kWidth> run{count == kLength ? load(kLength) : load(count)};
        subtrees.push(run.is_in_bounds()
                          ? total_of(run.maps)
                          : fold_exactly<kLength>(gates, terms, sizeof(Gate), sizeof(T), count));
      }
      static_cast<Stored*>(states)[row] = subtrees.total();
    }
  }

  [[gnu::flatten]] static void columns(const Panel& panel, void* states) {
    for (int column = 0; column < panel.count; column += kWidth) {
      const int lanes = min(kWidth, panel.count - column);
      const char* gates = panel.lines.first + column * sizeof(Gate);
      const char* terms = panel.second.first + column * sizeof(T);
      Stored* totals = static_cast<Stored*>(states) + column;
      if (try_columns(panel, gates, terms, lanes, totals)) continue;
      for (int lane = 0; lane < lanes; ++lane) {
        totals[lane] =
            fold_exactly<kLongestRow>(gates + lane * sizeof(Gate), terms + lane * sizeof(T),
                                      panel.lines.stride, panel.second.stride, panel.length);
      }
    }
  }

 private:
  static Stored total_of(const Array<Map, kRun>& maps) {
    auto lanes = Pairing<Maps>::template fold<kRun>(
        [&](int i) { return bit_cast<typename Maps::State>(maps[i]); });
    for_each_index<floor_log2(kWidth)>(
        [&](auto /*level*/) { lanes = Pairing<Maps>::combine(lanes, lanes); });
    return Runs::state_of_first_lane(lanes);
  }

  // With finite factors alone, no NaN needs settling.
  struct Composing {
    using State = ScaledMap<T, V>;
    static State combine(const State& earlier, const State& later) { return later.after(earlier); }
  };

  static bool try_columns(const Panel& panel, const char* gates, const char* terms, int lanes,
                          Stored* totals) {
    const Composing composing;
    Subtrees<Composing, floor_log2(kLongestRow / kRun)> subtrees(composing);
    for (int line = 0; line < panel.length; line += kRun) {
      AffineRun<T, V, kRun> run{make_array<kRun>([&]<int I>(Index<I>) {
        return Runs::load_map(gates + (line + I) * panel.lines.stride,
                              terms + (line + I) * panel.second.stride,
                              line + I < panel.length ? lanes : 0);
      })};
      if (!run.is_in_bounds()) [[unlikely]]
        return false;
      subtrees.push(run.state_of(run.scan()));
    }
    store_states(totals, lanes,
                 bit_cast<States<double, sizeof(Stored) / sizeof(double)>>(subtrees.total()));
    return true;
  }

  template <int Most>
  [[gnu::noinline]] static Stored fold_exactly(const char* gates, const char* terms,
                                               int64_t gate_stride, int64_t term_stride,
                                               int count) {
    const Op op;
    Subtrees<Op, floor_log2(Most)> subtrees(op);
    for (int i = 0; i < count; ++i) {
      subtrees.push(op.lift(Runs::load_input(gates + i * gate_stride, terms + i * term_stride)));
    }
    return subtrees.total();
  }
};

}  // namespace monofold::detail::cpu::simd
