// Sparse matrices and their products.
#pragma once

#include <monofold/device.hpp>
#include <monofold/view.hpp>

#include <memory>

namespace monofold {

// A matrix in compressed sparse row form, checked and planned once. It refers to the three arrays
// and does not copy them: they must outlive it, and only `data` may change. Copies share the plan,
// which must outlive any graph that captured a product.
class CsrMatrix {
 public:
  // `data` is float or double; `indices` and `indptr` are each int32, uint32 or int64. On a GPU
  // this waits for the stream, and so cannot be captured.
  CsrMatrix(const Device& device, const InputView& data, const InputView& indices,
            const InputView& indptr, const Dims& shape);

  // Declared so that a move is a copy, and no matrix is ever left without a plan.
  CsrMatrix(const CsrMatrix&) = default;
  CsrMatrix& operator=(const CsrMatrix&) = default;

  int64_t rows() const;
  int64_t columns() const;
  int64_t nnz() const;
  DType dtype() const;

 private:
  struct Plan;
  friend void spmv(const Device&, const CsrMatrix&, const InputView&, const OutputView&, double,
                   double);

  std::shared_ptr<const Plan> plan_;
};

// out = alpha * (matrix x) + beta * out, with each row summed in its stored order. `out` is not
// read when beta is 0. Any number of products with one matrix may run at once.
void spmv(const Device& device, const CsrMatrix& matrix, const InputView& x, const OutputView& out,
          double alpha = 1, double beta = 0);

}  // namespace monofold
