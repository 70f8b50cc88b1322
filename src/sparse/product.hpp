// A sparse product whose arguments have been checked, as both back ends take it.
#pragma once

#include <monofold/detail/sparse/layout.hpp>
#include <monofold/sparse.hpp>

namespace monofold::detail {

struct SparseProduct {
  Semiring semiring;
  ProductArrays arrays;
  DType value_type;
  DType x_type;
  DType y_type;
  DType index_type;
  const InputView* order;  // null unless the matrix is a transpose that is not packed
};

}  // namespace monofold::detail
