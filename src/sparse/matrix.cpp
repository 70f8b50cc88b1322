#include <monofold/error.hpp>

#include "core/checks.hpp"
#include "core/message.hpp"
#include "sparse/matrix.hpp"

namespace monofold {
namespace detail {
namespace {

void check_entries(const Target& target, std::string_view name, const InputView& array,
                   const InputView& data) {
  check_positions(target, name, array);
  if (array.size() != data.size()) {
    throw ValueError(join(name, " has ", array.size(), " entries, but data has ", data.size()));
  }
}

// The checks that every form of matrix starts with.
PatternOptions check_matrix(const Target& target, const InputView& data, const Dims& shape,
                            const MatrixOptions& options) {
  // On the CPU checking waits for nothing, so it is never left out.
  const bool validates = options.validate || target.queue() == nullptr;
  if (validates && target.queue() != nullptr) {
    target.queue()->refuse_capture("building a CsrMatrix, which waits for its checks,");
  }
  if (shape.size() != 2 || shape[0] < 0 || shape[1] < 0) {
    throw ValueError(join("shape must be two non-negative extents, but is ", shape));
  }
  check_vector(target, "data", data);
  if (!validates && data.size() > 0 && (shape[0] == 0 || shape[1] == 0)) {
    throw ValueError(
        join("data has ", data.size(), " entries, but shape ", shape, " has room for none"));
  }
  return {data.dtype(), validates};
}

// Compressed along `axis`: the pattern of the matrix itself, or for axis 1 of its transpose.
std::shared_ptr<const SparsePattern> check_compressed(const Target& target, const InputView& data,
                                                      const InputView& indices,
                                                      const InputView& indptr, const Dims& shape,
                                                      int axis, PatternOptions options) {
  constexpr const char* kAxisNames[] = {"rows", "columns"};
  check_entries(target, "indices", indices, data);
  check_positions(target, "indptr", indptr);
  if (indptr.size() - 1 != shape[axis]) {
    throw ValueError(join("indptr has ", indptr.size(),
                          " entries, but must have one more than the ", shape[axis], " ",
                          kAxisNames[axis], " of shape ", shape));
  }
  options.minor_axis = kAxisNames[1 - axis];
  return std::make_shared<SparsePattern>(target, Held{indices}, Held{indptr}, shape[1 - axis],
                                         options);
}

Held gather_values(const Target& target, const Held& values, const Held& order) {
  const auto storage = std::make_shared<Storage>(target);
  order.admit(target, "data");
  const InputView gathered = gather(target, *storage, values.array, order.array);
  storage->mark_filled(target);
  return {gathered, storage};
}

// The caller's values, in the pattern's order.
Held arrange(const Target& target, const SparsePattern& pattern, const InputView& data) {
  Held values{data};
  for (const Held& order : pattern.orders) values = gather_values(target, values, order);
  return values;
}

std::shared_ptr<const SparseMatrix> make_matrix(
    const Target& target, const InputView& data,
    const std::shared_ptr<const SparsePattern>& pattern,
    const std::shared_ptr<const SparsePattern>& transposed = {}) {
  return std::make_shared<SparseMatrix>(
      SparseMatrix{pattern, arrange(target, *pattern, data), transposed});
}

}  // namespace
}  // namespace detail

CsrMatrix::CsrMatrix(const Device& device, const InputView& data, const InputView& indices,
                     const InputView& indptr, const Dims& shape, const MatrixOptions& options) {
  using namespace detail;
  const Target target(device);
  const PatternOptions how = check_matrix(target, data, shape, options);
  matrix_ =
      make_matrix(target, data, check_compressed(target, data, indices, indptr, shape, 0, how));
}

CsrMatrix CsrMatrix::from_csc(const Device& device, const InputView& data, const InputView& indices,
                              const InputView& indptr, const Dims& shape,
                              const MatrixOptions& options) {
  using namespace detail;
  const Target target(device);
  const PatternOptions how = check_matrix(target, data, shape, options);
  const auto by_columns = check_compressed(target, data, indices, indptr, shape, 1, how);
  return CsrMatrix(make_matrix(target, data, by_columns->transposed(target, "data", how)));
}

CsrMatrix CsrMatrix::from_coo(const Device& device, const InputView& data, const InputView& row,
                              const InputView& col, const Dims& shape,
                              const MatrixOptions& options) {
  using namespace detail;
  const Target target(device);
  const PatternOptions how = check_matrix(target, data, shape, options);
  check_entries(target, "row", row, data);
  check_entries(target, "col", col, data);
  check_row_limit(data.size(), shape[0]);
  if (how.validates) {
    check_indices(target, "row", row, {shape[0]}, join("the matrix has ", shape[0], " rows"));
    check_indices(target, "col", col, {shape[1]}, join("the matrix has ", shape[1], " columns"));
  }
  Storage working(target, how.working_life());
  const InputView by_columns =
      sort_by_keys(target, working, {col, {shape[1]}}, nullptr, how.working_life());
  const Keys rows{gather(target, working, row, by_columns), {shape[0]}};
  return CsrMatrix(make_matrix(
      target, data, SparsePattern::of_entries(target, rows, {col, {shape[1]}}, &by_columns, how)));
}

int64_t CsrMatrix::rows() const { return matrix_->pattern().rows.count; }
int64_t CsrMatrix::columns() const { return matrix_->pattern().columns; }
int64_t CsrMatrix::nnz() const { return matrix_->values.array.size(); }
DType CsrMatrix::dtype() const { return matrix_->values.array.dtype(); }

CsrMatrix CsrMatrix::with_data(const Device& device, const InputView& data) const {
  const detail::Target target(device);
  matrix_->own->admit(target, "data");
  detail::check_vector(target, "data", data);
  detail::check_shape("data", data, {nnz()});
  return CsrMatrix(detail::make_matrix(target, data, matrix_->own, matrix_->transposed));
}

CsrMatrix CsrMatrix::transposed(const Device& device) const {
  detail::SparseMatrix other{matrix_->own, matrix_->values};
  if (!matrix_->transposed) {
    other.transposed = other.own->transposed(detail::Target(device), "the call", {dtype(), true});
  }
  return CsrMatrix(std::make_shared<detail::SparseMatrix>(std::move(other)));
}

CsrMatrix CsrMatrix::packed(const Device& device) const {
  const auto& pattern = matrix_->transposed;
  if (!pattern) return *this;
  const detail::Target target(device);
  matrix_->values.admit(target, "the call");
  pattern->admit(target, "the call");
  return CsrMatrix(std::make_shared<detail::SparseMatrix>(detail::SparseMatrix{
      pattern, detail::gather_values(target, matrix_->values, pattern->orders.back())}));
}

}  // namespace monofold
