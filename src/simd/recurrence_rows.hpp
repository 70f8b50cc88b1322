// Scans recurrences whose own elements are neighbours.
#pragma once

#include "simd/recurrence_runs.hpp"
#include "simd/scan_rows.hpp"

namespace monofold::detail::cpu::simd {

template <class T, class Gate>
class RecurrenceRows {
  using Runs = RecurrenceRuns<T, Gate>;
  using Place = typename Runs::Place;
  using Map = typename Runs::Map;
  using Maps = typename Runs::Maps;

  static constexpr int kWidth = Runs::kWidth;
  static constexpr int kLongRun = 8 * kWidth;
  static constexpr int kShortRun = 8;

 public:
  [[gnu::flatten]] static void scan(const Panel& given, const ScanResults& wanted) {
    const Panel panel = given;  // which no store can alias
    const ScanResults results = wanted;
    Writer writer(results.bypass_cache, results.prefetches);
    for (int row = 0; row < panel.count; ++row) {
      for (int done = 0; done < panel.length;) {
        const char* gates = panel.lines.first + row * panel.lines.stride + done * sizeof(Gate);
        const char* terms = panel.second.first + row * panel.second.stride + done * sizeof(T);
        char* to = results.lines.first + row * results.lines.stride + done * sizeof(T);
        const Place place = {panel.position + done, results.exclusive,
                             static_cast<typename Runs::Stored*>(results.before),
                             results.before_stride};
        const auto attempt = [&]<int Length>(Index<Length>, int count, int readable) {
          if (panel.prefetches) {
            prefetch_run<Length * sizeof(Gate)>(gates, panel.jump);
            prefetch_run<Length * sizeof(T)>(terms, panel.jump);
          }
          return try_run<Length>(place, gates, terms, count, readable, [&] {
            return writer.next<Length * sizeof(T)>(to, count * sizeof(T));
          });
        };
        if (results.readable - done >= kLongRun && place.position % kLongRun == 0 &&
            attempt(Index<kLongRun>{}, kLongRun, kLongRun)) {
          done += kLongRun;
          continue;
        }
        // A short run takes larger and smaller gates too.
        const int count = min(kShortRun, panel.length - done);
        const int readable = min(kShortRun, results.readable - done);
        if (!attempt(Index<kShortRun>{}, count, readable)) [[unlikely]] {
          Runs::template scan_exactly<kShortRun>(
              place, gates, terms, writer.place(to, count * sizeof(T)), 1, count, readable);
        }
        done += count;
      }
    }
  }

 private:
  static Map in_all_lanes(const PlainMap<T, double>& map) {
    constexpr int kFields = sizeof(Map) / kBytes;
    const auto fields = bit_cast<Array<double, kFields>>(map);
    return bit_cast<Map>(make_array<kFields>([&]<int I>(Index<I>) { return splat(fields[I]); }));
  }

  template <int Bytes>
  static void prefetch_run(const char* from, int64_t jump) {
    jump != 0 ? prefetch_next_run<Bytes>(from, jump) : prefetch<Bytes>(from);
  }

  // Changes nothing unless it is exact.
  template <int Length, class Destination>
  static bool try_run(const Place& place, const char* gates, const char* terms, int count,
                      int readable, const Destination& destination) {
    constexpr int kVectors = Length / kWidth;
    using Fields = typename Maps::State;
    AffineRun<T, Vector<double>, kVectors, kWidth> run{make_array<kVectors>([&]<int I>(Index<I>) {
      return Runs::load_map(gates + I * kWidth * sizeof(Gate), terms + I * kWidth * sizeof(T),
                            readable - I * kWidth);
    })};
    if (!run.is_in_bounds()) [[unlikely]]
      return false;
    auto scanned = make_array<kVectors>(
        [&]<int I>(Index<I>) { return scan_lanes(Maps{}, bit_cast<Fields>(run.maps[I])); });
    const Fields total = ScanRuns<Maps>::scan_run(
        Maps{}, scanned, [](const Fields& fields) { return shuffle<last_lane>(fields, fields); });
    if (place.exclusive) {
      scanned = make_array<kVectors>([&]<int I>(Index<I>) {
        const Fields earlier = I == 0 ? bit_cast<Fields>(run.identity()) : scanned[max(I - 1, 0)];
        return shuffle<lane_before>(earlier, scanned[I]);
      });
    }
    for_each_index<kVectors>([&]<int I>(Index<I>) { run.maps[I] = bit_cast<Map>(scanned[I]); });
    AffineSiblings<T, double> siblings;
    for_each_height(place.position, [&](int height) {
      siblings.pass(*place.subtree(height),
                    [&](const auto& map) { run.take_in(in_all_lanes(map)); });
    });
    if (!siblings.suit(run) || !Runs::is_finite(bit_cast<Map>(total).term)) [[unlikely]]
      return false;
    char* to = destination();
    for_each_index<kVectors>([&]<int I>(Index<I>) {
      Runs::store_results(to + I * kWidth * sizeof(T), run.maps[I].term, count - I * kWidth);
    });
    if (readable == Length) place.close(Runs::state_of_first_lane(total), floor_log2(Length));
    return true;
  }
};

}  // namespace monofold::detail::cpu::simd
