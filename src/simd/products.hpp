// The products of a sparse matrix's entries and a dense vector, and those of their gradient.
#pragma once

#include <monofold/ops/sum.hpp>

#include "simd/pairing.hpp"
#include "simd/sums.hpp"

namespace monofold::detail::cpu::simd {

template <class T>
class Products {
 public:
  [[gnu::flatten]] static void multiply(const Entries& given, void* products) {
    const Entries entries = given;  // which no store can alias
    const uint32_t* indices = entries.indices;
    auto* results = static_cast<T*>(products);
    int i = 0;
    for (; i + kRun <= entries.count && are_in_range(entries, i, kRun); i += kRun) {
      prefetch<kCacheLine>(indices + i);
      for_each_index<kRun / kWidth>([&]<int I>(Index<I>) {
        store(results + i + I * kWidth, products_from(entries, i + I * kWidth));
      });
    }
    for (; i < entries.count; ++i) {
      results[i] = read(entries.values, i) * read(entries.x, min(indices[i], entries.last_index));
    }
  }

  static bool sum_rows(const Entries& entries, const int* bounds, int rows, void* sums) {
    auto* results = static_cast<T*>(sums);
    const bool are_long = 2 * entries.count >= 3 * kWidth * rows;
    return are_long ? sum_long_rows(entries, bounds, rows, results)
                    : sum_alike_rows(entries, bounds, rows, results);
  }

  [[gnu::flatten]] static void dot_pairs(const char* const* x, const char* const* y, int pairs,
                                         int length, void* dots) {
    constexpr int kAhead = 8;
    fold_each(pairs, static_cast<T*>(dots), [&](int pair) {
      const int later = min(pair + kAhead, pairs - 1);
      for (const char* row : {x[later], y[later]})
        prefetch_lines(row, 0, min<int64_t>(length * sizeof(T), 4 * kCacheLine));
      return condense(
          length, [](int /*first*/, int /*count*/) {},
          [&](int first) {
            const int64_t at = first * int64_t{sizeof(T)};
            if (first + kWidth <= length) return load<T>(x[pair] + at) * load<T>(y[pair] + at);
            return load_first(x[pair] + at, length - first, Sum<T>::padding()) *
                   load_first(y[pair] + at, length - first, Vector<T>{});
          });
    });
  }

 private:
  using Pairs = Pairing<Sum<T>>;
  using State = typename Pairs::State;
  static constexpr int kWidth = kLanes<T>;
  static constexpr int kRun = kCacheLine / sizeof(uint32_t);
  static constexpr int kShortRow = 9;

  static Vector<T> products_from(const Entries& entries, int first) {
    const uint32_t* indices = entries.indices + first;
    const auto values = read<Vector<T>>(entries.values, first);
#if MONOFOLD_VECTOR_BYTES > 16
    if (entries.gathers) return values * gather<T>(entries.x, indices);
#endif
    return values * generate<T>([&](int lane) { return read(entries.x, indices[lane]); });
  }

  // Loading x takes all the time, and the sums are taken meanwhile. A row's last vector goes on
  // into the next row.
  [[gnu::flatten]] static bool sum_long_rows(const Entries entries, const int* bounds, int rows,
                                             T* sums) {
    if (!entries.goes_on || !are_in_range(entries, 0, entries.count + kWidth)) return false;
    fold_each(rows, sums, [&](int row) {
      const int start = bounds[row];
      const int length = bounds[row + 1] - start;
      if (length == 0) return State{};
      // The indices of the next block are checked before it starts.
      const auto prefetch_later = [&](int first, int count) {
        prefetch_lines(entries.indices + start + first, 3 * kPageBytes,
                       count * int64_t{sizeof(uint32_t)});
        prefetch_lines(static_cast<const T*>(entries.values) + start + first, kPageBytes / 2,
                       count * int64_t{sizeof(T)});
      };
      return condense(length, prefetch_later, [&](int first) {
        const Vector<T> products = products_from(entries, start + first);
        return lane_numbers<std::make_signed_t<Bits<T>>>() < length - first ? products
                                                                            : Sum<T>::padding();
      });
    });
    return true;
  }

  // From condensed(row) for each row, to their totals.
  template <class Condensed>
  static void fold_each(int rows, T* sums, const Condensed& condensed) {
    for (int first = 0; first < rows; first += kWidth) {
      const int count = min(kWidth, rows - first);
      State nodes[kWidth] = {};
      for (int i = 0; i < count; ++i) nodes[i] = condensed(first + i);
      store_first(sums + first, count,
                  Pairs::template fold<kWidth>([&](int i) { return nodes[i]; })[0]);
    }
  }

  // A row as one vector of subtrees. vector_at(first) gives its elements from there, with padding
  // after the end, and prepare(first, count) precedes that for so many.
  template <class Prepare, class VectorAt>
  static State condense(int length, const Prepare& prepare, const VectorAt& vector_at) {
    constexpr int kVectors = 4;
    constexpr int kStep = kVectors * kWidth;
    const Pairs pairs;
    Subtrees<Pairs, floor_log2(kLongestRow / kStep)> subtrees(pairs);
    for (int first = 0;; first += kStep) {
      prepare(first, min(kStep, length - first));
      const State step =
          fold_unrolled<kVectors>(pairs, ceil_div(length - first, kWidth),
                                  [&](int i) { return State{vector_at(first + i * kWidth)}; });
      if (length - first <= kStep) return subtrees.total(step);
      subtrees.push(step);
    }
  }

  // Short rows would leave most lanes idle. If they are alike, a scalar loop mispredicts nothing.
  [[gnu::flatten]] static bool sum_alike_rows(const Entries& entries, const int* bounds, int rows,
                                              T* sums) {
    constexpr int kRowsPerOddOne = 8;
    const int length = ceil_div(entries.count, rows);
    if (length > kShortRow || (length * rows - entries.count) * kRowsPerOddOne > rows) return false;
    if (!are_in_range(entries, 0, entries.count)) return false;
    bool is_done = false;
    for_each_index<kShortRow>([&]<int I>(Index<I>) {
      if (length == I + 1) is_done = sum_rows_of<I + 1>(entries, bounds, rows, sums);
    });
    return is_done;
  }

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
  static bool sum_rows_of(const Entries entries, const int* bounds, int rows, T* sums) {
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
