// What a CsrMatrix holds.
#pragma once

#include "sparse/pattern.hpp"

namespace monofold::detail {

struct SparseMatrix {
  static const SparseMatrix& of(const CsrMatrix& matrix) { return *matrix.matrix_; }

  // The one that products walk.
  const SparsePattern& pattern() const { return transposed ? *transposed : *own; }

  // The values are in the order of `own`.
  std::shared_ptr<const SparsePattern> own;
  Held values;
  // Null unless the matrix is the transpose of that.
  std::shared_ptr<const SparsePattern> transposed = {};
};

}  // namespace monofold::detail
