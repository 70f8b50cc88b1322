// The best of 8- and 16-bit integers, in lanes as narrow as they are. A sequence is read no further
// once nothing could beat its best.
#pragma once

#include <monofold/ops/parts/arg_best.hpp>

#include "simd/memory.hpp"

namespace monofold::detail::cpu::simd {

// If `Logical`, all that matters of a byte is whether it is 0.
template <class T, bool Logical = false>
class SmallIntegers {
  using V = Vector<T>;
  static constexpr int kWidth = kLanes<T>;
  static constexpr int kRun = 8;

 public:
  [[gnu::flatten]] static void best_of_rows(const Panel& given, void* elements) {
    const Panel panel = given;  // which no store can alias
    const SmallIntegers op(panel);
    for (int row = 0; row < panel.count; ++row) {
      const T best = op.best_of(panel.lines.first + row * panel.lines.stride, panel.length);
      static_cast<T*>(elements)[row] = op.unflipped(best);
    }
  }

  // Only the first block that has the best is searched for it.
  [[gnu::flatten]] static void places_in_rows(const Panel& given, void* states) {
    constexpr int kBlock = 2048 / sizeof(T);
    const Panel panel = given;
    const SmallIntegers op(panel);
    for (int row = 0; row < panel.count; ++row) {
      const char* elements = panel.lines.first + row * panel.lines.stride;
      T best = lowest<T>();
      int place = 0;
      for (int first = 0; first < panel.length && best < op.enough_; first += kBlock) {
        const T own = op.best_of(elements + first * sizeof(T), min(kBlock, panel.length - first));
        if (own > best) best = own, place = first;
      }
      best = static_cast<T>(best ^ op.flips_);
      static_cast<typename detail::ArgBest<int32_t, Prefer::largest>::State*>(states)[row] = {
          best, panel.position + find(best, elements, place, panel.length)};
    }
  }

  [[gnu::flatten]] static void best_of_columns(const Panel& panel, void* elements) {
    SmallIntegers(panel).sweep<kBytes>(panel, static_cast<char*>(elements));
  }

 private:
  explicit SmallIntegers(const Panel& panel)
      : flips_(static_cast<T>(panel.smallest ? -1 : 0)),
        enough_(Logical && !panel.smallest ? 1 : highest<T>()),
        ahead_(ahead_of(panel)) {}

  template <int Bytes = kBytes>
  Vector<T, Bytes> read(const char* from) const {
    Vector<T, Bytes> x;
    __builtin_memcpy(&x, from, Bytes);
    return x ^ flips_;
  }

  template <class Any>
  Any unflipped(Any best) const {
    const auto x = static_cast<Any>(best ^ flips_);
    const auto one = static_cast<Any>(Any{} + 1);
    return !Logical ? x : x < one ? x : one;
  }

  template <class Any>
  static Any larger_lanes(Any a, Any b) {
    return a > b ? a : b;
  }

  template <class Any>
  static auto halves_of(Any x) {
    return bit_cast<Array<Vector<T, sizeof(Any) / 2>, 2>>(x);
  }

  template <class Any>
  static T largest_lane(Any x) {
    if constexpr (sizeof(Any) > 16) {
      return largest_lane(larger_lanes(halves_of(x)[0], halves_of(x)[1]));
    } else {
      using Words = Vector<uint64_t, 16>;
      const auto words = bit_cast<Words>(x);
      x = larger_lanes(x, bit_cast<Any>(Words{words[1], words[0]}));
      for_each_index<floor_log2(8 / sizeof(T))>([&]<int I>(Index<I>) {
        x = larger_lanes(x, bit_cast<Any>(bit_cast<Words>(x) >> (32 >> I)));
      });
      return x[0];
    }
  }

  template <class Mask>
  static bool any_lane(Mask mask) {
    if constexpr (sizeof(Mask) > 16) {
      return any_lane(halves_of(mask)[0] | halves_of(mask)[1]);
    } else {
      const auto words = bit_cast<Vector<uint64_t, 16>>(mask);
      return (words[0] | words[1]) != 0;
    }
  }

  static T element_at(const char* elements, int place) {
    T x;
    __builtin_memcpy(&x, elements + place * sizeof(T), sizeof(T));
    return x;
  }

  // Of the flipped elements.
  template <int Bytes = kBytes>
  T best_of(const char* row, int length) const {
    const int bytes = length * sizeof(T);
    if (bytes < Bytes) {
      if constexpr (Bytes > 16) return best_of<Bytes / 2>(row, length);
      T best = lowest<T>();
      for (int i = 0; i < length; ++i)
        best = max(best, static_cast<T>(element_at(row, i) ^ flips_));
      return best;
    }
    auto best = read<Bytes>(row + bytes - Bytes);
    int done = 0;
    for (; Bytes == kBytes && done + kRun * Bytes <= bytes; done += kRun * Bytes) {
      auto own = read<Bytes>(row + done);
      for_each_index<kRun - 1>([&]<int I>(Index<I>) {
        own = larger_lanes(own, read<Bytes>(row + done + (I + 1) * Bytes));
      });
      best = larger_lanes(best, own);
      if (done % (4 * kRun * Bytes) == 0 && any_lane(best >= enough_)) return largest_lane(best);
      prefetch_far<kRun * Bytes>(row + done, ahead_);
    }
    for (; done + Bytes < bytes; done += Bytes) best = larger_lanes(best, read<Bytes>(row + done));
    return largest_lane(best);
  }

  // The element is there, at the place or after it.
  static int find(T element, const char* elements, int place, int length) {
    for (; place + kWidth <= length; place += kWidth) {
      if (any_lane(load<T>(elements + place * sizeof(T)) == element)) break;
    }
    for (constexpr int kInWord = 8 / sizeof(T); place + kInWord <= length; place += kInWord) {
      Vector<T, 8> x;
      __builtin_memcpy(&x, elements + place * sizeof(T), 8);
      const auto hits = bit_cast<uint64_t>(x == element);
      if (hits != 0) return place + __builtin_ctzll(hits) / (8 * sizeof(T));
    }
    while (element_at(elements, place) != element) ++place;
    return place;
  }

  // A few lines at a time. The last vector of a line overlaps the one before.
  template <int Bytes>
  void sweep(const Panel panel, char* bests) const {
    const int bytes = panel.count * sizeof(T);
    if constexpr (Bytes > sizeof(T)) {
      if (bytes < Bytes) return sweep<Bytes == 8 ? sizeof(T) : Bytes / 2>(panel, bests);
    }
    using Any = Vector<T, Bytes>;
    const int64_t stride = panel.lines.stride;
    // A narrow line takes several steps down, so that the best stay in a register.
    const int run = bytes <= 4 * kBytes ? 8 * kRun : kRun;
    for (int line = 0; line < panel.length; line += run) {
      const int lines = min(run, panel.length - line);
      Any least = Any{} + highest<T>();
      for (int done = 0; done < bytes; done += Bytes) {
        const int first = min(done, bytes - Bytes);
        const char* from = panel.lines.first + line * stride + first;
        Any best = read<Bytes>(line == 0 ? from : bests + first);
        int i = line == 0 ? 1 : 0;
        for (; i + 2 <= lines; i += 2) {
          const char* pair = from + i * stride;
          best = larger_lanes(best, larger_lanes(read<Bytes>(pair), read<Bytes>(pair + stride)));
        }
        if (i < lines) best = larger_lanes(best, read<Bytes>(from + i * stride));
        store(bests + first, unflipped(best));
        least = best < least ? best : least;
      }
      if constexpr (Bytes >= 16) {
        if (!any_lane(least < enough_)) return;
      }
    }
  }

  T flips_;
  T enough_;
  int64_t ahead_;
};

}  // namespace monofold::detail::cpu::simd
