// What both back ends share about a CSR matrix.
#pragma once

#include <monofold/dtype.hpp>
#include <monofold/plan/sparse_layout.hpp>

namespace monofold::detail {

struct Csr {
  CsrArrays arrays;
  DType value_type;
  DType column_type;
  DType offset_type;
};

}  // namespace monofold::detail
