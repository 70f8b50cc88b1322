// The descriptor of spmv. See core/function.hpp.
#pragma once

#include "core/function.hpp"

namespace monofold::detail {

inline MatrixArgument argument_of(const CsrMatrix& matrix) {
  return {matrix.rows(), matrix.columns(), matrix.dtype(), &matrix};
}

struct SpmvFunction {
  static constexpr const char* kName = "spmv";
  // Whether a framework takes the call also depends on the matrix, so the caller asks.
  static constexpr int kArity = 6, kArrays = 0;

  explicit SpmvFunction(Arguments& in);

  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const;

  const InputView& x;
  MatrixArgument matrix;
  Number alpha;
  Number beta;
  Semiring semiring;
  std::optional<DType> chosen;
};

}  // namespace monofold::detail
