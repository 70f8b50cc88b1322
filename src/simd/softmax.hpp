// The second pass of softmax and log_softmax, as in ops/parts/softmax.hpp.
#pragma once

#include <monofold/ops/parts/softmax.hpp>

#include "simd/exponentials.hpp"

namespace monofold::detail::cpu::simd {

template <class T>
class Normalization {
  using V = Vector<T>;
  using Op = LogSumExp<T>;
  static constexpr int kWidth = kLanes<T>;
  static constexpr int kBoost = Softmax::kBoost<T>;

 public:
  [[gnu::flatten]] static void rows(const Panel& given, const void* states, bool log,
                                    const Results& wanted) {
    const Panel panel = given;  // which no store can alias
    const Lines results = wanted.lines;
    Writer writer(wanted.bypass_cache, wanted.prefetches);
    for (int first = 0; first < panel.count; first += kWidth) {
      const int count = min(kWidth, panel.count - first);
      const Normalizers by = normalizers(states, first, count, log);
      for (int lane = 0; lane < count; ++lane) {
        const Normalizers own = {splat<T>(by.largest[lane]), splat<T>(by.constant[lane])};
        apply(panel.lines.first + (first + lane) * panel.lines.stride,
              results.first + (first + lane) * results.stride, panel.length, log, writer,
              [&](int /*element*/) -> const Normalizers& { return own; });
      }
    }
  }

  [[gnu::flatten]] static void columns(const Panel& given, const void* states, bool log,
                                       const Results& wanted) {
    constexpr int kStrip = 4096 / sizeof(T);
    const Panel panel = given;
    const Lines results = wanted.lines;
    Writer writer(wanted.bypass_cache, wanted.prefetches);
    for (int first = 0; first < panel.count; first += kStrip) {
      const int count = min(kStrip, panel.count - first);
      Normalizers by[kStrip / kWidth];
      for (int i = 0; i < count; i += kWidth) {
        by[i / kWidth] = normalizers(states, first + i, min(kWidth, count - i), log);
      }
      for (int line = 0; line < panel.length; ++line) {
        apply(panel.lines.first + line * panel.lines.stride + first * sizeof(T),
              results.first + line * results.stride + first * sizeof(T), count, log, writer,
              [&](int column) -> const Normalizers& { return by[column / kWidth]; });
      }
    }
  }

 private:
  struct Normalizers {
    V largest;
    V constant;
  };

  static Normalizers normalizers(const void* states, int first, int count, bool log) {
    const auto sums = Op::load(static_cast<const typename Op::Stored*>(states) + first, count);
    const V largest = sums[Op::kLargest];
    const V constant = log ? Math<T>::log1p_in_range(sums[Op::kRest])
                           : 1 / (1 + sums[Op::kRest]) * power_of_two<T>(-kBoost);
    return {largest, largest - largest == 0 ? constant : splat(quiet_nan<T>())};  // NOLINT(misc-*)
  }

  template <class NormalizersAt>
  static void apply(const char* from, char* to, int count, bool log, Writer& writer,
                    const NormalizersAt& at) {
    const auto result = [&](int i, V x) {
      const Normalizers& by = at(i);
      if (log) return as_result((x - by.largest) - by.constant);
      const auto parts = Math<T>::template decay<kBoost>(by.largest - x, MathOf<T>::kExpReach);
      // Only the constant can be NaN, and a product passes it on.
      return bit_cast<V>(bits_of(parts.fraction) + parts.exponent_bits) * by.constant;
    };
    constexpr int kRun = 4;
    int i = 0;
    for (; i + kRun * kWidth <= count; i += kRun * kWidth) {
      char* place = writer.next<kRun * kBytes>(to + i * sizeof(T));
      for_each_index<kRun>([&]<int I>(Index<I>) {
        store(place + I * kBytes,
              result(i + I * kWidth, load<T>(from + i * sizeof(T) + I * kBytes)));
      });
    }
    for (; i < count; i += kWidth) {
      const int lanes = min(kWidth, count - i);
      char* place = writer.next<kBytes>(to + i * sizeof(T), lanes * sizeof(T));
      store_first(place, lanes, result(i, load_first(from + i * sizeof(T), lanes, at(i).largest)));
    }
  }
};

}  // namespace monofold::detail::cpu::simd
