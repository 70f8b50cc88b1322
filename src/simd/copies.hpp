// Copies matrices of any strides: by lines, by transposing, or else element by element.
#pragma once

#include <cstdlib>

#include "simd/transpose.hpp"

namespace monofold::detail::cpu::simd {

inline constexpr int reversed_lane(int lane, int lanes) { return lanes - 1 - lane; }
// The second vector starts at the first's last lane.
inline constexpr int every_other_lane(int lane, int lanes) {
  return 2 * lane + (2 * lane >= lanes ? 1 : 0);
}

template <int Size>
class Copies {
 public:
  static void copy(const Plane& plane) {
    const Plane::Axis& inner = plane.inner;
    if (inner.to == Size && plane.inner_from == nullptr) {
      if (inner.from == Size) return copy_lines<kBytes>(plane);
      if constexpr (Size < 16) {
        const bool is_long = inner.count > kBytes / Size;
        if (is_long && inner.from == 2 * Size && !plane.has_written_gaps) {
          return pick_lines<2>(plane);
        }
        if (is_long && inner.from == -Size) return pick_lines<-1>(plane);
        if (is_long && inner.from == 0) return pick_lines<0>(plane);
      }
    }
    if constexpr (Size < 16) {
      if (inner.to == Size && plane.outer.from == Size && Transposes<Size>::try_copy(plane)) return;
    }
    plane.inner_from != nullptr ? copy_listed(plane) : copy_each(plane);
  }

 private:
  static const char* in_array(const Plane& plane, const char* from, const char* to) {
    return plane.writes_array ? to : from;
  }

  // In pieces of which the last overlaps the one before.
  template <int Piece>
  [[gnu::noinline]] static void copy_lines(const Plane& given) {
    const Plane plane = given;  // which no store can alias
    const int bytes = plane.inner.count * Size;
    if constexpr (Piece > Size) {
      if (bytes < Piece) return copy_lines<Piece / 2>(given);
    }
    const char* from = plane.from;
    char* to = plane.to;
    for (int line = 0; line < plane.outer.count; ++line) {
      const char* array = in_array(plane, from, to);
      int done = 0;
      for (; Piece == kBytes && done + kCacheLine < bytes; done += kCacheLine) {
        if (plane.ahead != 0) prefetch_next_tile(array + done, plane.ahead, 1);
        for_each_index<kCacheLine / kBytes>([&]<int I>(Index<I>) {
          store(to + done + I * kBytes, load<char>(from + done + I * kBytes));
        });
      }
      if (plane.ahead != 0) prefetch_next_tile(array + bytes - 1, plane.ahead, 1);
      for_each_index<Piece == kBytes ? kCacheLine / kBytes : 2>([&]<int I>(Index<I>) {
        const int first = min(done + I * Piece, bytes - Piece);
        Vector<char, Piece> piece;
        __builtin_memcpy(&piece, from + first, Piece);
        store(to + first, piece);
      });
      if (line + 1 < plane.outer.count) from += plane.outer.from, to += plane.outer.to;
    }
  }

  // Takes every `Step`-th element.
  template <int Step>
  [[gnu::noinline, gnu::flatten]] static void pick_lines(const Plane& given) {
    using T = If<Size == 4, float, Unsigned<Size>>;
    constexpr int kWidth = kLanes<T>;
    const Plane plane = given;
    for (int line = 0; line < plane.outer.count; ++line) {
      for (int done = 0; done < plane.inner.count; done += kWidth) {
        const int64_t first = min(done, plane.inner.count - kWidth);
        const char* from = plane.from + line * plane.outer.from + first * Step * Size;
        char* to = plane.to + line * plane.outer.to + first * Size;
        if (plane.ahead != 0) prefetch_next_tile(in_array(plane, from, to), plane.ahead, 1);
        if constexpr (Step == 2) {
          store(to, shuffle<every_other_lane>(load<T>(from), load<T>(from + kBytes - Size)));
        } else if constexpr (Step == -1) {
          const Vector<T> x = load<T>(from + Size - kBytes);
          store(to, shuffle<reversed_lane>(x, x));
        } else {
          Bits<T> x;
          __builtin_memcpy(&x, from, Size);
          store(to, splat(x));
        }
      }
    }
  }

  // The inner loop goes the array's nearer way, unless that is short.
  [[gnu::noinline]] static void copy_each(const Plane& plane) {
    constexpr int kShort = 8;
    const auto step = [&](const Plane::Axis& axis) {
      return plane.writes_array ? axis.to : axis.from;
    };
    const bool swaps = min(plane.inner.count, plane.outer.count) < kShort
                           ? plane.inner.count < plane.outer.count
                           : std::abs(step(plane.outer)) < std::abs(step(plane.inner));
    const Plane::Axis inner = swaps ? plane.outer : plane.inner;
    const Plane::Axis outer = swaps ? plane.inner : plane.outer;
    const bool prefetches = plane.ahead != 0 && step(inner) > 0 && step(inner) < kCacheLine &&
                            std::abs(step(outer)) >= kCacheLine;
    for (int line = 0; line < outer.count; ++line) {
      const char* from = plane.from + line * outer.from;
      char* to = plane.to + line * outer.to;
      if (prefetches) {
        prefetch_next_tile(in_array(plane, from, to), plane.ahead, inner.count * step(inner));
      }
#pragma GCC unroll 4
      for (int i = 0; i < inner.count; ++i) {
        __builtin_memcpy(to + i * inner.to, from + i * inner.from, Size);
      }
    }
  }

  [[gnu::noinline]] static void copy_listed(const Plane& given) {
    const Plane plane = given;
    for (int i = 0; i < plane.inner.count; ++i) {
      const char* from = plane.from + plane.inner_from[i];
      for (int j = 0; j < plane.outer.count; ++j) {
        __builtin_memcpy(plane.to + plane.outer_to[j] + i * Size, from + j * Size, Size);
      }
    }
  }
};

}  // namespace monofold::detail::cpu::simd
