// Transposes matrices in registers.
#pragma once

#include "simd/instructions.hpp"
#include "simd/moves.hpp"

namespace monofold::detail::cpu::simd {

template <int Size>
class Transposes {
  using T = Unsigned<Size>;

 public:
  // False if the matrix is too thin.
  static bool try_copy(const Plane& plane) {
    const int inner = plane.inner.count;
    const int outer = plane.outer.count;
    constexpr int kSide = 16 / Size;
    if (plane.inner_from == nullptr && try_packed<2>(plane)) return true;
    if (outer >= kSide && inner >= kBytes / Size) return in_squares<kSide, kBytes / 16>(plane);
    if (outer >= kSide && inner >= kSide) return in_squares<kSide, 1>(plane);
    if constexpr (Size < 4) {
      if (min(inner, outer) >= kSide / 2) return in_squares<kSide / 2, 1>(plane);
    }
    return false;
  }

  // Vector k has element k of each line. The lines have 16 bytes, and there is one for each lane.
  template <class Element>
  static Array<Vector<Element>, 16 / Size> load_columns(const char* from, int64_t stride) {
    constexpr int kSide = 16 / Size;
    auto vectors = make_array<kSide>(
        [&]<int K>(Index<K>) { return load_quads<T>(from + K * stride, kSide * stride); });
    return bit_cast<Array<Vector<Element>, kSide>>(transposed<kSide>(vectors));
  }

 private:
  template <int Side, class V>
  static Array<V, Side> transposed(Array<V, Side> vectors) {
    for_each_index<floor_log2(Side)>([&](auto /*round*/) {
      vectors = make_array<Side>([&]<int K>(Index<K>) {
        return zip<Side, K % 2>(vectors[K / 2], vectors[K / 2 + Side / 2]);
      });
    });
    return vectors;
  }

  // Within each `Side` lanes, takes those of a and b in turns, from the given half.
  template <int Side, int Half, class V>
  static V zip(V a, V b) {
    constexpr int kCount = sizeof(V) / Size;
    constexpr auto kSource = [](int lane) {
      return lane % 2 * kCount + lane / Side * Side + Half * Side / 2 + lane % Side / 2;
    };
    return [&]<int... I>(std::integer_sequence<int, I...>) {
#ifdef __clang__
      return __builtin_shufflevector(a, b, kSource(I)...);
#else
      return __builtin_shuffle(a, b, V{static_cast<T>(kSource(I))...});
#endif
    }(std::make_integer_sequence<int, kCount>{});
  }

  // Of consecutive lines, from a table or by a stride.
  template <bool Listed>
  struct Offsets {
    const int64_t* table;
    int64_t stride;

    int64_t operator[](int line) const { return Listed ? table[line] : line * stride; }
    // Returns how far the address that they count from has to move.
    int64_t skip(int64_t lines) {
      if constexpr (Listed) table += lines;
      return Listed ? 0 : lines * stride;
    }
  };

  template <int Side, int Squares>
  static bool in_squares(const Plane& plane) {
    plane.inner_from != nullptr ? sweep<Side, Squares, true>(plane)
                                : sweep<Side, Squares, false>(plane);
    return true;
  }

  // A vector has a line of each of several squares, so no shuffle crosses 16 bytes. The last block
  // each way overlaps the one before.
  template <int Side, int Squares, bool Listed>
  [[gnu::noinline, gnu::flatten]] static void sweep(const Plane& given) {
    using V = Vector<T, Squares * Side * Size>;
    constexpr int kRows = Squares * Side;
    const Plane plane = given;  // which no store can alias
    const auto block = [&](const Offsets<Listed>& rows, const Offsets<Listed>& lines,
                           const char* from, char* to) {
      auto vectors = make_array<Side>([&]<int K>(Index<K>) {
        V v;
        if constexpr (Squares == 1) {
          __builtin_memcpy(&v, from + rows[K], sizeof(v));
        } else {
          v = load_quads<T>(from + rows[K], rows[K + Side] - rows[K]);
        }
        return v;
      });
      vectors = transposed<Side>(vectors);
      for_each_index<Side>([&]<int K>(Index<K>) { store(to + lines[K], vectors[K]); });
    };
    // Takes the blocks along one axis, at a fixed place on the other.
    const auto along = [&]<int IsInner>(Index<IsInner>, int fixed) {
      constexpr int kBlock = IsInner ? kRows : Side;
      const int count = IsInner ? plane.inner.count : plane.outer.count;
      Offsets<Listed> rows = {plane.inner_from, plane.inner.from};
      Offsets<Listed> lines = {plane.outer_to, plane.outer.to};
      const char* from = plane.from;
      char* to = plane.to;
      const auto advance = [&](bool is_inner, int64_t steps) {
        from += is_inner ? rows.skip(steps) : steps * Size;
        to += is_inner ? steps * Size : lines.skip(steps);
      };
      advance(!IsInner, fixed);
      for (int k = 0; plane.ahead != 0 && k < (IsInner ? Side : kRows); ++k) {
        prefetch_next_tile(IsInner ? to + lines[k] : from + rows[k], plane.ahead, count * Size);
      }
      for (int left = count - kBlock;; left -= kBlock) {
        block(rows, lines, from, to);
        if (left <= 0) return;
        left >= kBlock ? advance(IsInner, kBlock) : advance(IsInner, left);
      }
    };
    // The array is taken a few lines at a time.
    for (int j = 0; plane.writes_array && j < plane.outer.count; j += Side) {
      along(Index<1>{}, min(j, plane.outer.count - Side));
    }
    for (int i = 0; !plane.writes_array && i < plane.inner.count; i += kRows) {
      along(Index<0>{}, min(i, plane.inner.count - kRows));
    }
  }

  // A few lines that are interleaved on one side, with no gaps.
  template <int Few>
  static bool try_packed(const Plane& plane) {
    if (plane.outer.count == Few && plane.inner.from == Few * Size && plane.inner.count >= kStep) {
      return interleave<Few, false>(plane, plane.inner.count, plane.outer.to);
    }
    if (plane.inner.count == Few && plane.outer.to == Few * Size && plane.outer.count >= kStep) {
      return interleave<Few, true>(plane, plane.outer.count, plane.inner.from);
    }
    if constexpr (Few < (Size < 4 ? 4 : Size == 4 ? 3 : 2)) return try_packed<Few + 1>(plane);
    return false;
  }

  static constexpr int kStep = max(kBytes / Size, 16);

  // Compilers know the shuffles for these.
  template <int Few, bool Packs>
  [[gnu::noinline]] static bool interleave(const Plane& given, int count, int64_t stride) {
    const Plane plane = given;
    for (int done = 0; done < count; done += kStep) {
      const int64_t first = min(done, count - kStep);
      const char* from = plane.from + first * (Packs ? 1 : Few) * Size;
      char* to = plane.to + first * (Packs ? Few : 1) * Size;
      if (plane.ahead != 0 && Packs == plane.writes_array) {
        prefetch_next_tile(Packs ? to : from, plane.ahead, kStep * Few * Size);
      }
#ifdef __clang__
#pragma clang loop unroll(disable)
#else
#pragma GCC ivdep
#pragma GCC unroll 4
#endif
      for (int i = 0; i < kStep; ++i) {
        for_each_index<Few>([&]<int K>(Index<K>) {
          const int64_t packed = (int64_t{i} * Few + K) * Size;
          const int64_t apart = K * stride + int64_t{i} * Size;
          If<Size == 4, float, T> x;
          __builtin_memcpy(&x, from + (Packs ? apart : packed), Size);
          store(to + (Packs ? packed : apart), x);
        });
      }
    }
    return true;
  }
};

}  // namespace monofold::detail::cpu::simd
