// A view as the offsets or indices that plans and loops read.
#pragma once

#include <monofold/detail/plan/index_steps.hpp>
#include <monofold/view.hpp>

namespace monofold::detail {

// The array is a vector.
inline Integers integers_of(const InputView& array) {
  return {static_cast<char*>(const_cast<void*>(array.data())), array.byte_strides()[0],
          size_of(array.dtype()), array.dtype() <= DType::int64};
}

}  // namespace monofold::detail
