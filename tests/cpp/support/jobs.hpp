// The founding jobs on vectors of the host, whichever device does the work.
#pragma once

#include <utility>

#include "support/device_test.hpp"
#include "support/expected.hpp"

namespace monofold::test {

template <class T>
auto margins_on(const Device& device, const std::vector<T>& values, std::size_t columns) {
  const std::size_t rows = values.size() / columns;
  const Buffer<std::int64_t> index(device, rows);
  const Buffer<Margin<T>> margin(device, rows);
  const Buffer x(device, values);
  argmax_margin(device, x.view({rows, columns}), 1, index.view(), margin.view());
  return std::pair(index.read(), margin.read());
}

template <class T>
std::vector<Total<T>> cumsum_on(const Device& device, const std::vector<T>& values) {
  const Buffer x(device, values);
  const Buffer<Total<T>> sums(device, values.size());
  cumsum(device, x.view(), sums.view());
  return sums.read();
}

template <class T, class Index>
std::vector<T> product_on(const Device& device, const HostCsr<T, Index>& host,
                          const std::vector<T>& values) {
  const Buffer data(device, host.data);
  const Buffer indices(device, host.indices);
  const Buffer indptr(device, host.indptr);
  const Buffer x(device, values);
  const Buffer y(device, std::vector<T>(host.rows(), NAN));
  const CsrMatrix matrix(device, data.view(), indices.view(), indptr.view(),
                         {host.rows(), host.columns});
  spmv(device, matrix, x.view(), y.view());
  return y.read();
}

}  // namespace monofold::test
