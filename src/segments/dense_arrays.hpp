// Working arrays in C order, on either device.
#pragma once

#include <monofold/reduce.hpp>

#include "core/storage.hpp"

namespace monofold::detail {

inline OutputView dense_array(const Target& target, Storage& storage, DType dtype,
                              const Dims& shape) {
  const Dims strides = dense_byte_strides(shape, dtype, Order::row_major);
  const int64_t size = InputView(&storage, dtype, shape, strides).size();
  return {storage.vector(target, dtype, size).data(), dtype, shape, strides};
}

// A sum over no axes copies and converts.
inline InputView dense_copy(const Device& device, const Target& target, Storage& storage,
                            const InputView& x, DType dtype) {
  OutputView copy = dense_array(target, storage, dtype, x.shape());
  sum(device, x, Dims{}, copy);
  return copy;
}

}  // namespace monofold::detail
