// The descriptors of sparse products. See core/function.hpp.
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

// out[i] = vecdot(x[x_rows[i]], y[y_rows[i]]), which is the gradient of a matrix's values. It is
// not public, and ids that are out of range give anything.
struct SampledVecdotFunction {
  static constexpr const char* kName = "sampled_vecdot";
  static constexpr int kArity = 4, kArrays = 4;

  explicit SampledVecdotFunction(Arguments& in)
      : x(in.array("x")),
        y(in.array("y")),
        x_rows(in.array("x_rows")),
        y_rows(in.array("y_rows")) {}

  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const;

  const InputView& x;
  const InputView& y;
  const InputView& x_rows;
  const InputView& y_rows;
};

}  // namespace monofold::detail
