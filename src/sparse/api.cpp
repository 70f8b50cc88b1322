#include <monofold/error.hpp>

#include "core/broadcast.hpp"
#include "core/checks.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "sparse/cpu.hpp"
#include "sparse/matrix.hpp"

namespace monofold {
namespace detail {
namespace {

void check_types(const InputView& x, const OutputView& out, Semiring semiring) {
  if (!is_float(x.dtype()) && semiring != Semiring::plus_times) {
    throw TypeError(
        join("x has dtype ", x.dtype(), ", but this semiring needs a real floating type"));
  }
  const bool is_half = is_float(x.dtype()) && size_of(x.dtype()) == 2;
  if (out.dtype() != x.dtype() && (!is_half || out.dtype() != DType::float32)) {
    throw TypeError(join("dtype, the type of out, is ", out.dtype(), ", but must be that of x, ",
                         x.dtype(), is_half ? ", or float32" : ""));
  }
}

Complex<double> check_factor(std::string_view name, const Number& number, double usual,
                             DType dtype) {
  const Complex<double> factor = complex_of(number.view());
  if (factor.imag != 0 && !is_complex(dtype)) {
    throw TypeError(join(name, " is complex, but x has dtype ", dtype));
  }
  if (factor.real != usual && !is_float(dtype) && !is_complex(dtype)) {
    throw TypeError(join(name, " is given, but x has dtype ", dtype, ", not a floating type"));
  }
  return factor;
}

DenseColumns columns_of(const InputView& array) {
  return {static_cast<char*>(const_cast<void*>(array.data())), array.byte_strides()[0],
          array.rank() == 2 ? array.byte_strides()[1] : 0};
}

void multiply(const Device& device, const CsrMatrix& given, const InputView& x,
              const OutputView& out, Semiring semiring, const Number& alpha, const Number& beta) {
  const Target target(device);
  const SparseMatrix& matrix = SparseMatrix::of(given);
  const SparsePattern& pattern = matrix.pattern();
  const Held* order = matrix.transposed ? &pattern.orders.back() : nullptr;
  pattern.admit(target, "x");
  matrix.values.admit(target, "x");
  if (order != nullptr) order->admit(target, "x");

  check_shape("out", out, product_shape(given, x));
  check_types(x, out, semiring);
  check_distinct_elements("out", out);
  check_disjoint("out", out, "x", x);
  check_disjoint("out", out, "the matrix's data", matrix.values.array);
  target.check_reaches("x", x);
  target.check_reaches("out", out);

  const DType index_type = pattern.indices.array.dtype();
  const int64_t widest_index = size_of(index_type) == 4 ? highest<uint32_t>() : highest<int64_t>();
  const Complex<double> old_weight = check_factor("beta", beta, 0, x.dtype());
  // Kernels take contiguous values.
  const InputView& values = matrix.values.array;
  std::optional<Storage> working;
  const bool is_strided = values.size() > 1 && values.byte_strides()[0] != size_of(values.dtype());
  const void* contiguous = is_strided
                               ? copy_vector(target, working.emplace(target, Storage::Life::call),
                                             values, values.dtype())
                                     .data()
                               : values.data();
  const SparseProduct product{
      semiring,
      {contiguous, order != nullptr ? order->array.data() : nullptr, pattern.indices.array.data(),
       min(pattern.columns - 1, widest_index), columns_of(x), columns_of(out),
       x.rank() == 2 ? x.shape()[1] : 1, check_factor("alpha", alpha, 1, x.dtype()), old_weight,
       convert<bool>(old_weight)},
      given.dtype(),
      x.dtype(),
      out.dtype(),
      index_type,
      order != nullptr ? &order->array : nullptr};
  if (out.size() == 0) return;
  if (target.queue() != nullptr) {
    gpu::multiply(*target.queue(), product, pattern.rows.on_gpu, pattern.narrow);
  } else {
    cpu::multiply(product, pattern.rows.on_cpu);
  }
}

}  // namespace

Dims product_shape(const CsrMatrix& matrix, const InputView& x) {
  if (promote(matrix.dtype(), x.dtype()) != x.dtype()) {
    throw TypeError(join("x has dtype ", x.dtype(), ", but must have the matrix's ", matrix.dtype(),
                         " or a type that holds it"));
  }
  Dims shape = x.shape();
  if (shape.size() < 1 || shape.size() > 2 || shape[0] != matrix.columns()) {
    throw ValueError(join("x has shape ", shape, ", but must have (", matrix.columns(), ",) or (",
                          matrix.columns(), ", k)"));
  }
  shape[0] = matrix.rows();
  return shape;
}

}  // namespace detail

void spmv(const Device& device, const CsrMatrix& matrix, const InputView& x, const OutputView& out,
          const Number& alpha, const Number& beta) {
  detail::multiply(device, matrix, x, out, Semiring::plus_times, alpha, beta);
}

void spmv(const Device& device, const CsrMatrix& matrix, const InputView& x, const OutputView& out,
          Semiring semiring) {
  if (semiring < Semiring::plus_times || semiring > Semiring::max_times) {
    throw ValueError(
        detail::join("semiring is ", static_cast<int>(semiring), ", which names none"));
  }
  detail::multiply(device, matrix, x, out, semiring, 1, 0);
}

}  // namespace monofold
