// What the founding jobs must give, from the definition of the order.
#pragma once

#include <cstdint>
#include <vector>

#include "support/definition.hpp"

namespace monofold::test {

// The type of a sum of signed elements.
template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, std::int64_t, T>;

template <class T>
using Margin = std::conditional_t<std::is_same_v<T, std::int64_t>, std::uint64_t, Total<T>>;

template <class T>
std::vector<Wide<Total<T>>> summands(const std::vector<T>& values) {
  const auto wide = widened(values);
  return {wide.begin(), wide.end()};
}

// Sequence i starts at element i * across, and its elements are `along` apart.
template <class T>
std::vector<Total<T>> expected_sums(const std::vector<T>& values, std::size_t sequences,
                                    std::size_t across, std::size_t along) {
  std::vector<Total<T>> sums;
  for (std::size_t i = 0; i < sequences; ++i) {
    const auto sequence = slice(values, i * across, values.size() / sequences, along);
    sums.push_back(rounded<Total<T>>(tree_fold(summands(sequence))));
  }
  return sums;
}

template <class T>
std::vector<Total<T>> expected_cumsum(const std::vector<T>& values) {
  return rounded<Total<T>>(tree_scan(summands(values)));
}

template <class T>
struct ExpectedMargins {
  ExpectedMargins(const std::vector<T>& values, std::size_t columns) {
    for (std::size_t first = 0; first < values.size(); first += columns) {
      auto row = summands(slice(values, first, columns));
      index.push_back(std::ranges::max_element(row) - row.begin());
      std::ranges::partial_sort(row, row.begin() + 2, std::greater());
      margin.push_back(rounded<Margin<T>>(row[0] - row[1]));
    }
  }

  std::vector<std::int64_t> index;
  std::vector<Margin<T>> margin;
};

template <class T, class Index>
struct HostCsr {
  std::size_t columns = 0;
  std::vector<T> data;
  std::vector<Index> indices;
  std::vector<Index> indptr{0};

  std::size_t rows() const { return indptr.size() - 1; }

  std::vector<T> times(const std::vector<T>& x) const {
    std::vector<T> y;
    for (std::size_t row = 0; row < rows(); ++row) {
      std::vector<T> products;
      for (Index i = indptr[row]; i < indptr[row + 1]; ++i) {
        products.push_back(data[i] * x[indices[i]]);
      }
      y.push_back(products.empty() ? 0 : tree_fold(products));
    }
    return y;
  }
};

}  // namespace monofold::test
