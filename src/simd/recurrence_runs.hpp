// ScaledRecurrence in the plain runs of ops/parts/affine_run.hpp with a double in each
// lane. A run that is not exact goes to the operator itself.
#pragma once

#include <monofold/ops/linear_recurrence.hpp>

#include "simd/doubles.hpp"
#include "simd/scan_runs.hpp"

namespace monofold::detail::cpu::simd {

// What scans of rows and of columns share. Terms and results are of type T, and gates of type Gate.
template <class T, class Gate>
struct RecurrenceRuns {
  using Op = ScaledRecurrence<T>;
  using Stored = typename Op::State;
  using V = Vector<double>;
  using Map = PlainMap<T, V>;

  static constexpr int kWidth = kLanes<double>;

  // Plain maps as a vector operator, as far as the tree across lanes needs one.
  struct Maps {
    using Element = double;
    using State = States<double, sizeof(Map) / kBytes>;

    static State combine(const State& earlier, const State& later) {
      return bit_cast<State>(bit_cast<Map>(later).after(bit_cast<Map>(earlier)));
    }
  };

  // Where a run lies in its sequence, and the totals before it.
  struct Place {
    int64_t position;
    bool exclusive;
    Stored* before;
    int before_stride;

    Stored* subtree(int height) const { return before + height * before_stride; }

    void close(Stored total, int height) const {
      for (; position >> height & 1; ++height) total = Op{}.combine(*subtree(height), total);
      *subtree(height) = total;
    }
  };

  static Stored state_of_first_lane(const typename Maps::State& lanes) {
    const auto fields =
        make_array<sizeof(Map) / kBytes>([&]<int I>(Index<I>) { return lanes[I][0]; });
    return AffineRun<T, double, 1>::state_of(bit_cast<PlainMap<T, double>>(fields));
  }

  static typename Op::Input load_input(const char* gate, const char* term) {
    Gate a;
    T b;
    __builtin_memcpy(&a, gate, sizeof(a));
    __builtin_memcpy(&b, term, sizeof(b));
    return {a, b};
  }

  // The lanes after the first `count` get the map that changes nothing.
  static Map load_map(const void* gates, const void* terms, int count = kWidth) {
    return {exactly<decltype(Map::factor)>(load_wide<Gate>(gates, count, 1)),
            load_wide<T>(terms, count, 0)};
  }

  // A term that is not finite shows in its run's total. Without one, no result is NaN.
  static bool is_finite(V terms) { return LanesOf<V>::all(head_size(terms) < highest<double>()); }

  static void store_results(void* to, V terms, int count = kWidth) {
    const auto results = narrow_lanes<T>(terms) + 0;
    if (count >= kWidth) return store(to, results);
    Vector<T> lanes{};
    __builtin_memcpy(&lanes, &results, sizeof(results));
    store_first(to, max(count, 0), lanes);
  }

  // One sequence's run by the operator's own states. Elements and results lie `step` apart.
  template <int Length>
  [[gnu::noinline]] static void scan_exactly(const Place& place, const char* gates,
                                             const char* terms, char* to, int step, int count,
                                             int readable) {
    Array<typename Op::Input, Length> inputs{};
    for (int i = 0; i < readable; ++i) {
      inputs[i] = load_input(gates + i * step * sizeof(Gate), terms + i * step * sizeof(T));
    }
    const auto siblings = [&](const auto& visit) {
      for_each_height(place.position, [&](int height) { visit(*place.subtree(height)); });
    };
    const auto results = place.exclusive ? scan_in_loop<true>(Op{}, inputs, 0, siblings)
                                         : scan_in_loop<false>(Op{}, inputs, 0, siblings);
    for (int i = 0; i < count; ++i) {
      const T result = convert_result<T>(results[i]);
      __builtin_memcpy(to + i * step * sizeof(T), &result, sizeof(T));
    }
    if (readable == Length) place.close(fold_in_loop(Op{}, inputs, Length, 0), floor_log2(Length));
  }

 private:
  template <class Element>
  static V load_wide(const void* from, int count, Element padding) {
    Vector<Element, kWidth * sizeof(Element)> narrow;
    if (count >= kWidth) {
      __builtin_memcpy(&narrow, from, sizeof(narrow));
    } else {
      const Vector<Element> lanes = load_first(from, max(count, 0), splat(padding));
      __builtin_memcpy(&narrow, &lanes, sizeof(narrow));
    }
    return widen_lanes(narrow);
  }
};

}  // namespace monofold::detail::cpu::simd
