// The products of a sparse matrix's entries and a dense vector.
#pragma once

#include <monofold/ops/sum.hpp>

#include "cpu/simd/states.hpp"

namespace monofold::detail::cpu::simd {

template <class T>
class Products {
 public:
  // A gather instruction is no faster than these loads, and on many processors far slower.
  [[gnu::flatten]] static void multiply(const Entries& given, void* products) {
    using Piece = Vector<T, 16>;
    constexpr int kPieceLanes = sizeof(Piece) / sizeof(T);
    const Entries entries = given;  // which no store can alias
    const uint32_t* indices = entries.indices;
    auto* results = static_cast<T*>(products);
    int i = 0;
    for (; i + kRun <= entries.count && are_in_range(entries, i, kRun); i += kRun) {
      prefetch<kCacheLine>(indices + i);
      for_each_index<kRun / kPieceLanes>([&]<int I>(Index<I>) {
        const int first = i + I * kPieceLanes;
        Piece factors{};
        for_each_index<kPieceLanes>(
            [&]<int Lane>(Index<Lane>) { factors[Lane] = read(entries.x, indices[first + Lane]); });
        store(results + first, read<Piece>(entries.values, first) * factors);
      });
    }
    for (; i < entries.count; ++i) {
      results[i] = read(entries.values, i) * read(entries.x, min(indices[i], entries.last_index));
    }
  }

  // Short rows would leave most lanes idle. If they are alike, a scalar loop mispredicts nothing.
  [[gnu::flatten]] static bool sum_alike_rows(const Entries& entries, const int* bounds, int rows,
                                              void* sums) {
    constexpr int kRowsPerOddOne = 8;
    const int length = ceil_div(entries.count, rows);
    if (length > kShortRow || (length * rows - entries.count) * kRowsPerOddOne > rows) return false;
    if (!are_in_range(entries, 0, entries.count)) return false;
    bool is_done = false;
    for_each_index<kShortRow>([&]<int I>(Index<I>) {
      if (length == I + 1) is_done = sum_rows<I + 1>(entries, bounds, rows, static_cast<T*>(sums));
    });
    return is_done;
  }

 private:
  static constexpr int kRun = kCacheLine / sizeof(uint32_t);
  static constexpr int kShortRow = 9;

  template <class Value = T>
  static Value read(const void* array, int64_t index) {
    Value value;
    __builtin_memcpy(&value, static_cast<const char*>(array) + index * sizeof(T), sizeof(value));
    return value;
  }

  static bool are_in_range(const Entries& entries, int first, int count) {
    using Indices = Vector<uint32_t>;
    const uint32_t* indices = entries.indices + first;
    Indices highest_index{};
    for (; count >= kLanes<uint32_t>; count -= kLanes<uint32_t>, indices += kLanes<uint32_t>) {
      highest_index = greater_or_second(highest_index, load<uint32_t>(indices));
    }
    if (count > 0) {
      highest_index = greater_or_second(highest_index, load_first(indices, count, Indices{}));
    }
    return true_lanes(highest_index > entries.last_index) == 0;
  }

  template <int Length>
  static bool sum_rows(const Entries entries, const int* bounds, int rows, T* sums) {
    const uint32_t* indices = entries.indices;
    const T* values = static_cast<const T*>(entries.values);
    const auto product = [&](int i) { return read(values, i) * read(entries.x, indices[i]); };
    for (int row = 0; row < rows; ++row) {
      const int length = bounds[row + 1] - bounds[row];
      prefetch_line(indices, kAheadBytes);
      prefetch_line(values, kPageBytes);
      if (length == Length) [[likely]] {
        sums[row] = fold_unrolled<Length>(detail::Sum<T>{}, Length, product);
      } else if (length > kShortRow) {
        return false;
      } else {
        sums[row] = length == 0 ? 0 : fold_unrolled<kShortRow>(detail::Sum<T>{}, length, product);
      }
      indices += length;
      values += length;
    }
    return true;
  }
};

}  // namespace monofold::detail::cpu::simd
