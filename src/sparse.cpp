#include <monofold/error.hpp>
#include <monofold/sparse.hpp>

#include <cstring>

#include "checks.hpp"
#include "cpu/sparse.hpp"
#include "cuda/sparse.hpp"
#include "message.hpp"
#include "target.hpp"

namespace monofold {
namespace detail {
namespace {

void check_csr_array(const Target& target, std::string_view name, const InputView& array) {
  if (array.rank() != 1)
    throw ValueError(join(name, " must be a vector, but has shape ", array.shape()));
  if (array.size() > 1 && array.byte_strides()[0] != size_of(array.dtype())) {
    throw ValueError(join(name, " must be contiguous"));
  }
  check_aligned(name, array);
  target.check_reaches(name, array);
}

void check_index_type(std::string_view name, DType dtype) {
  if (dtype != DType::int32 && dtype != DType::uint32 && dtype != DType::int64) {
    throw TypeError(join(name, " has dtype ", dtype, ", but must have int32, uint32 or int64"));
  }
}

Csr check_csr(const Target& target, const InputView& data, const InputView& indices,
              const InputView& indptr, const Dims& shape) {
  if (shape.size() != 2 || shape[0] < 0 || shape[1] < 0) {
    throw ValueError(join("shape must be two non-negative extents, but is ", shape));
  }
  if (data.dtype() != DType::float32 && data.dtype() != DType::float64) {
    throw TypeError(join("data has dtype ", data.dtype(), ", but must have float32 or float64"));
  }
  check_index_type("indices", indices.dtype());
  check_index_type("indptr", indptr.dtype());
  check_csr_array(target, "data", data);
  check_csr_array(target, "indices", indices);
  check_csr_array(target, "indptr", indptr);
  if (indices.size() != data.size()) {
    throw ValueError(join("indices has ", indices.size(), " entries, but data has ", data.size()));
  }
  if (indptr.size() - 1 != shape[0]) {
    throw ValueError(join("indptr has ", indptr.size(),
                          " entries, but must have one more than the ", shape[0], " rows of shape ",
                          shape));
  }
  return {{shape[0], shape[1], data.size(), indptr.data(), indices.data(), data.data()},
          data.dtype(),
          indices.dtype(),
          indptr.dtype()};
}

int64_t read_index(const Target& target, const InputView& array, int64_t position) {
  const auto size = static_cast<std::size_t>(size_of(array.dtype()));
  const char* address = array.lowest() + position * size_of(array.dtype());
  int64_t bits = 0;
  if (target.queue() != nullptr) {
    target.queue()->copy_to_host(&bits, address, size);
  } else {
    std::memcpy(&bits, address, size);
  }
  return array.dtype() == DType::int32 ? static_cast<int32_t>(bits) : bits;
}

void report(const Target& target, const CsrFindings& findings, const CsrArrays& matrix,
            const InputView& indices, const InputView& indptr) {
  if (findings.bad_offset != 0) {
    const auto position = static_cast<int64_t>(~findings.bad_offset);
    const int64_t offset = read_index(target, indptr, position);
    const std::string fact = join("indptr[", position, "] is ", offset);
    if (position == 0 && offset != 0) throw ValueError(join(fact, ", but must be 0"));
    if (position == matrix.rows || offset > matrix.entries) {
      throw ValueError(join(fact, ", but data has ", matrix.entries, " entries"));
    }
    throw ValueError(join(fact, ", which is less than the ",
                          read_index(target, indptr, position - 1), " before it"));
  }
  if (findings.bad_index != 0) {
    const auto position = static_cast<int64_t>(~findings.bad_index);
    throw ValueError(join("indices[", position, "] is ", read_index(target, indices, position),
                          ", but the matrix has ", matrix.columns, " columns"));
  }
}

}  // namespace
}  // namespace detail

struct CsrMatrix::Plan {
  detail::Csr csr;
  InputView data;
  InputView indices;
  InputView indptr;
  const detail::gpu::Context* context;
  std::unique_ptr<detail::gpu::PreparedCsr> on_gpu;
};

CsrMatrix::CsrMatrix(const Device& device, const InputView& data, const InputView& indices,
                     const InputView& indptr, const Dims& shape) {
  using namespace detail;
  const Target target(device);
  const gpu::Queue* queue = target.queue();
  if (queue != nullptr) queue->refuse_capture("building a CsrMatrix, which waits for its checks,");
  Plan plan{
      check_csr(target, data, indices, indptr, shape), data, indices, indptr, target.context(), {}};
  if (queue != nullptr) plan.on_gpu = std::make_unique<gpu::PreparedCsr>(*queue, plan.csr);
  report(target, plan.on_gpu ? plan.on_gpu->findings() : cpu::inspect(plan.csr), plan.csr.arrays,
         indices, indptr);
  plan_ = std::make_shared<const Plan>(std::move(plan));
}

int64_t CsrMatrix::rows() const { return plan_->csr.arrays.rows; }
int64_t CsrMatrix::columns() const { return plan_->csr.arrays.columns; }
int64_t CsrMatrix::nnz() const { return plan_->csr.arrays.entries; }
DType CsrMatrix::dtype() const { return plan_->csr.value_type; }

void spmv(const Device& device, const CsrMatrix& matrix, const InputView& x, const OutputView& out,
          double alpha, double beta) {
  using namespace detail;
  const Target target(device);
  const CsrMatrix::Plan& plan = *matrix.plan_;
  if (target.context() != plan.context) {
    throw ValueError(join("x is on ", Target::describe(target.context()), ", but the matrix is on ",
                          Target::describe(plan.context)));
  }
  check_dtype("x", x, matrix.dtype());
  check_shape("x", x, {matrix.columns()});
  check_dtype("out", out, matrix.dtype());
  check_shape("out", out, {matrix.rows()});
  check_distinct_elements("out", out);
  check_disjoint("out", out, "x", x);
  check_disjoint("out", out, "the matrix's data", plan.data);
  check_disjoint("out", out, "the matrix's indices", plan.indices);
  check_disjoint("out", out, "the matrix's indptr", plan.indptr);
  target.check_reaches("x", x);
  target.check_reaches("out", out);
  if (matrix.rows() == 0) return;

  const ProductVectors vectors{static_cast<const char*>(x.data()),
                               x.byte_strides()[0],
                               static_cast<char*>(out.data()),
                               out.byte_strides()[0],
                               alpha,
                               beta};
  if (plan.on_gpu) {
    plan.on_gpu->multiply(*target.queue(), vectors);
  } else {
    cpu::multiply(plan.csr, vectors);
  }
}

}  // namespace monofold
