// Sums of ragged rows whose entries are lines of a matrix. Lanes hold neighbouring columns.
#pragma once

#include <monofold/core/tree.hpp>

#include "simd/instructions.hpp"

namespace monofold::detail::cpu::simd {

template <class T>
class RaggedLineSums {
 public:
  static void sum(const LineSums& work) {
    if (work.width > kWidestLineSum) return sum_in_parts(work);
    if (work.values == nullptr) return sum_rows<false, false>(work);
    work.width == kWidth ? sum_rows<true, true>(work) : sum_rows<true, false>(work);
  }

 private:
  using V = Vector<T>;
  static constexpr int kWidth = kLanes<T>;
  static constexpr int kRun = 8;
  // In entries.
  static constexpr int kAhead = 16;
  static constexpr int kLevels = floor_log2(kLongestLineSum / kRun);

  using Line = T[kWidestLineSum];

  struct Adding {
    using State = V;
    static V combine(V earlier, V later) { return earlier + later; }
  };

  static void sum_in_parts(const LineSums& work) {
    LineSums part = work;
    part.rows = 1;
    for (int row = 0; row < work.rows; ++row, ++part.bounds) {
      for (int column = 0; column < work.width; column += kWidestLineSum) {
        part.x = work.x + column * sizeof(T);
        part.sums = work.sums + row * work.sums_stride + column * sizeof(T);
        part.width = min(work.width - column, kWidestLineSum);
        sum(part);
      }
    }
  }

  template <bool Multiplies, bool IsOneVector>
  [[gnu::flatten]] static void sum_rows(LineSums work) {
    if (IsOneVector) work.width = kWidth;  // A constant, which removes the loops along a line.
    // The subtrees that have no right sibling yet.
    alignas(kCacheLine) Line waiting[kLevels];
    for (int row = 0; row < work.rows; ++row) {
      char* sums = work.sums + row * work.sums_stride;
      const int end = work.bounds[row + 1];
      int first = work.bounds[row];
      if (first == end) __builtin_memset(sums, 0, work.width * sizeof(T));
      Line* top = waiting;
      for (int run = 0; end - first > kRun; ++run, first += kRun) {
        Line* lowest = top - count_trailing_ones(run);
        add_run<Multiplies, kRun>(work, first, lowest, top, reinterpret_cast<char*>(*lowest));
        top = lowest + 1;
      }
      for_each_index<kRun>([&]<int I>(Index<I>) {
        if (end - first == I + 1) add_run<Multiplies, I + 1>(work, first, waiting, top, sums);
      });
    }
  }

  template <bool Multiplies>
  static int64_t index_of(const LineSums& work, int64_t entry) {
    return Multiplies || work.indices != nullptr ? work.indices[entry] : entry;
  }

  // The run takes in the waiting subtrees from the top down to the lowest.
  template <bool Multiplies, int Count>
  static void add_run(const LineSums& work, int first, const Line* lowest, const Line* top,
                      char* sums) {
    const auto values = make_array<Count>([&]<int I>(Index<I>) {
      return Multiplies ? splat(static_cast<const T*>(work.values)[first + I]) : V{};
    });
    const int64_t later = first + (first + kAhead + Count <= work.readable ? kAhead : 0);
    // The processor goes on along a line by itself.
    const int64_t prefetched = min<int64_t>(work.width * sizeof(T), 4 * kCacheLine);
    for_each_index<Count>([&]<int I>(Index<I>) {
      prefetch_lines(work.x, index_of<Multiplies>(work, later + I) * work.stride, prefetched);
    });
    const auto lines = make_array<Count>([&]<int I>(Index<I>) {
      const int64_t index = index_of<Multiplies>(work, int64_t{first} + I);
      return work.x + min<int64_t>(index, work.last_index) * work.stride;
    });

    const auto total_at = [&](int column, const auto& read) {
      V total = fold_unrolled<Count>(Adding{}, Count, [&](int i) {
        const V x = read(lines[i] + column * sizeof(T));
        return Multiplies ? values[i] * x : x;
      });
      for (const Line* line = top; line != lowest;) total = read(*--line + column) + total;
      return as_result(total);
    };
    int column = 0;
    for (; column + kWidth <= work.width; column += kWidth)
      store(sums + column * sizeof(T),
            total_at(column, [](const void* at) { return load<T>(at); }));
    if (const int left = work.width - column; left > 0) {
      store_first(sums + column * sizeof(T), left,
                  total_at(column, [&](const void* at) { return load_first(at, left, V{}); }));
    }
  }
};

}  // namespace monofold::detail::cpu::simd
