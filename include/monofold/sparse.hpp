// Sparse matrices and their products.
#pragma once

#include <monofold/device.hpp>
#include <monofold/number.hpp>

#include <memory>

namespace monofold {

namespace detail {
struct SparseMatrix;
}

struct MatrixOptions {
  // Checking waits for the stream, and so cannot be captured. Without it, bad offsets or indices
  // give unspecified results, but no access outside the arrays.
  bool validate = true;
};

// A matrix in compressed sparse row form, checked and planned once. Copies share the plan, as
// do graphs that have captured a product.
class CsrMatrix {
 public:
  // `indices` and `indptr` are copied, and are each int32, uint32 or int64. `data` is a view, which
  // each product reads afresh.
  CsrMatrix(const Device& device, const InputView& data, const InputView& indices,
            const InputView& indptr, const Dims& shape, const MatrixOptions& options = {});

  // These convert, and so copy. They sort each row by column, stably, and keep repeated entries.
  static CsrMatrix from_csc(const Device& device, const InputView& data, const InputView& indices,
                            const InputView& indptr, const Dims& shape,
                            const MatrixOptions& options = {});
  static CsrMatrix from_coo(const Device& device, const InputView& data, const InputView& row,
                            const InputView& col, const Dims& shape,
                            const MatrixOptions& options = {});

  // Declared so that a move is a copy, and no matrix is ever left without a plan.
  CsrMatrix(const CsrMatrix&) = default;
  CsrMatrix& operator=(const CsrMatrix&) = default;

  int64_t rows() const;
  int64_t columns() const;
  int64_t nnz() const;
  DType dtype() const;

  // The same entries with other values, in the order of the first `data`. It shares the plan, and
  // never waits.
  CsrMatrix with_data(const Device& device, const InputView& data) const;

  // The transpose, which reads this matrix's values and so sees them change. The first call sorts
  // the entries and waits for that.
  CsrMatrix transposed(const Device& device) const;

  // A transpose with a copy of the values in its own order, whose products are faster. Any other
  // matrix is packed already.
  CsrMatrix packed(const Device& device) const;

 private:
  friend struct detail::SparseMatrix;

  explicit CsrMatrix(std::shared_ptr<const detail::SparseMatrix> matrix)
      : matrix_(std::move(matrix)) {}

  std::shared_ptr<const detail::SparseMatrix> matrix_;
};

// out = alpha * (matrix x) + beta * out, with each row summed in its stored order. `x` is a vector
// or has a column for each product, in the matrix's type or one that holds it. `out` has the type
// of `x`, or float for a 16-bit one, and is not read when beta is 0. A product of integers wraps,
// and takes no alpha or beta. Any number of products with one matrix may run at once.
void spmv(const Device& device, const CsrMatrix& matrix, const InputView& x, const OutputView& out,
          const Number& alpha = 1, const Number& beta = 0);

// What takes the places of a row's sum and of its products.
enum class Semiring { plus_times, min_plus, max_times };

void spmv(const Device& device, const CsrMatrix& matrix, const InputView& x, const OutputView& out,
          Semiring semiring);

}  // namespace monofold
