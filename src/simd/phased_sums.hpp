// Sums down lines whose lanes meet the tree at different phases (see Phased in table.hpp).
//
// At each level, item j of a lane is made of items 2j and 2j + 1 below it, or of 2j - 1 and 2j if
// the lane starts at an odd one. A sum commutes, so one selection makes the difference.
#pragma once

#include <monofold/detail/cpu/vector_form.hpp>

#include "simd/sums.hpp"

namespace monofold::detail::cpu::simd {

// Op is a sum, whose elements come from those of type Stored.
template <class Op, class Stored>
class PhasedSums {
  using T = typename Op::Element;
  using V = Vector<T>;
  using Signed = std::make_signed_t<Bits<T>>;
  static constexpr int kWidth = kLanes<T>;

 public:
  template <int Levels, VectorFold Form = VectorFold::sum>
  [[gnu::flatten]] static void add(const Phased& given) {
    constexpr int kRun = 1 << Levels;
    const Phased work = given;  // which no store can alias
    const int vectors = ceil_div(work.lanes, kWidth);
    for (int line = 0; line < work.lines; line += kRun) {
      const int64_t* offsets = work.offsets + line;
      char* totals = work.totals + line / kRun * work.stride;
      for (int vector = 0; vector < vectors; ++vector) {
        const int64_t first = work.first + vector * kWidth * int64_t{sizeof(Stored)};
        if (work.prefetches && vector * kWidth * sizeof(Stored) % kCacheLine == 0) {
          for (int i = 0; i < kRun; ++i)
            prefetch_line<Cache::second>(nullptr, first + offsets[kRun + i]);
        }
        const auto phases = load<Signed>(work.phases + vector * kBytes);
        const auto is_odd = make_array<Levels>([&]<int Level>(Index<Level>) {
          return bit_cast<Vector<Signed>>(bits_of(phases)
                                          << (8 * sizeof(T) - 1 - Level - work.level));
        });
        const auto carry = [&](int level) {
          return work.carries + (work.level + level) * work.stride + vector * kBytes;
        };
        auto carries =
            make_array<Levels>([&]<int Level>(Index<Level>) { return load<T>(carry(Level)); });
        store(totals + vector * kBytes, item<Levels, 0>(is_odd, carries, [&](int i) {
                // NOLINTNEXTLINE(performance-no-int-to-ptr): some lines are not in the array
                const V x = read(reinterpret_cast<const char*>(first + offsets[i]));
                return Form == VectorFold::dot       ? x * x
                       : Form == VectorFold::nan_sum ? zero_if_nan(x)
                                                     : x;
              }));
        for_each_index<Levels>(
            [&]<int Level>(Index<Level>) { store(carry(Level), carries[Level]); });
      }
    }
  }

 private:
  // Items come in order, and each level's last odd one is its carry.
  template <int Level, int Number, class Masks, class Carries, class Read>
  static V item(const Masks& is_odd, Carries& carries, const Read& element) {
    if constexpr (Level == 0) {
      return element(Number);
    } else {
      const V even = item<Level - 1, 2 * Number>(is_odd, carries, element);
      const V odd = item<Level - 1, 2 * Number + 1>(is_odd, carries, element);
      const V other = is_odd[Level - 1] < 0 ? carries[Level - 1] : odd;
      carries[Level - 1] = odd;
      return Op::combine({even}, {other})[0];
    }
  }

  static V read(const char* from) {
    if constexpr (kIsHalf<Stored>) {
      Halves x;
      __builtin_memcpy(&x, from, sizeof(x));
      return kSame<Stored, float16> ? from_float16(x) : bit_cast<V>(zero_extend(x) << 16);
    } else {
      return load<T>(from);
    }
  }
};

}  // namespace monofold::detail::cpu::simd
