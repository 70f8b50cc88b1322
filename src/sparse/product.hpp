// A sparse product whose arguments have been checked, as both back ends take it.
#pragma once

#include <monofold/detail/sparse/layout.hpp>
#include <monofold/sparse.hpp>

namespace monofold::detail {

inline DenseColumns columns_of(const InputView& array) {
  return {static_cast<char*>(const_cast<void*>(array.data())), array.byte_strides()[0],
          array.rank() == 2 ? array.byte_strides()[1] : 0};
}

struct SparseProduct {
  Semiring semiring;
  ProductArrays arrays;
  DType value_type;
  DType x_type;
  DType y_type;
  DType index_type;
  const InputView* order;  // null unless the matrix is a transpose that is not packed
  // Whether each entry is best multiplied by a whole row of x. Indices then have 32 bits.
  bool has_many_columns;
};

}  // namespace monofold::detail
