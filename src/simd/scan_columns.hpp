// Scans sequences that lie side by side, one in each lane, a few lines at a time.
#pragma once

#include "simd/fold_columns.hpp"
#include "simd/scan_runs.hpp"

namespace monofold::detail::cpu::simd {

template <class Op>
class ColumnScans {
  using T = typename Op::Element;
  using V = Vector<T>;
  using State = typename Op::State;
  using Stored = typename Op::Stored;
  static constexpr int kWidth = kLanes<T>;
  using Runs = ScanRuns<Op>;
  static constexpr int kRun = Runs::kRun;

 public:
  [[gnu::flatten]] static void scan(const Panel& given, const ScanResults& wanted) {
    const Panel panel = given;
    const ScanResults results = wanted;
    const Op op(panel.smallest);
    // Other lines would have too many ragged ends.
    const bool bypasses =
        results.bypass_cache && (is_packed(panel, results) || panel.count >= 4 * kChunk);
    const int bytes = panel.count * sizeof(T);
    const Sweeps sweeps = {{kRun * panel.lines.stride, kRun, bytes},
                           {kRun * results.lines.stride, kRun, bytes}};
    auto writers =
        make_array<kRun>([&](auto /*line*/) { return Writer(bypasses, results.prefetches); });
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

  struct Sweeps {
    SweepAhead reads;
    SweepAhead writes;
  };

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
    const bool prefetches_results = writers[0].prefetches();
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
        const auto from = make_array<N>([&]<int I>(Index<I>) {
          return panel.lines.first + (line + I) * panel.lines.stride + along;
        });
        const auto for_each_address = [&](const auto& visit) {
          for_each_index<N>([&]<int I>(Index<I>) { visit(from[I]); });
        };
        const bool starts_line = panel.prefetches && along % kCacheLine == 0;
        if (starts_line && panel.jump != 0) {
          for_each_address([&](const char* address) { prefetch_next_run<1>(address, panel.jump); });
        } else if (starts_line) {
          for_each_address([&](const char* address) { prefetch_line(address, read_ahead); });
        }
        auto run = make_array<N>([&]<int I>(Index<I>) { return op.lift(read(from[I])); });
        State total = Runs::scan_run(op, run, [](State state) { return state; });
        Runs::take_in(op, run, position, subtree);
        const V previous = results.exclusive ? Runs::result_before(op, position, subtree) : V{};
        const int height = Runs::close(op, total, position, floor_log2(N), subtree);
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
