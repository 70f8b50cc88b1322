#include <monofold/detail/plan/tuning.hpp>
#include <monofold/error.hpp>

#include "core/broadcast.hpp"
#include "core/checks.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "segments/dense_arrays.hpp"
#include "sparse/cpu.hpp"
#include "sparse/function.hpp"
#include "sparse/matrix.hpp"

namespace monofold {
namespace detail {
namespace {

constexpr std::string_view kSemirings[] = {"plus_times", "min_plus", "max_times"};

void check_types(DType matrix, DType x, DType out, Semiring semiring) {
  if (promote(matrix, x) != x) {
    throw TypeError(join("x has dtype ", x, ", but must have the matrix's ", matrix,
                         " or a type that holds it"));
  }
  if (!is_float(x) && semiring != Semiring::plus_times) {
    throw TypeError(join("x has dtype ", x, ", but this semiring needs a real floating type"));
  }
  const bool is_half = is_float(x) && size_of(x) == 2;
  if (out != x && (!is_half || out != DType::float32)) {
    throw TypeError(join("dtype, the type of out, is ", out, ", but must be that of x, ", x,
                         is_half ? ", or float32" : ""));
  }
}

Dims product_shape(const MatrixArgument& matrix, Dims x) {
  if (x.size() < 1 || x.size() > 2 || x[0] != matrix.columns) {
    throw ValueError(join("x has shape ", x, ", but must have (", matrix.columns, ",) or (",
                          matrix.columns, ", k)"));
  }
  x[0] = matrix.rows;
  return x;
}

// The usual case, which needs no conversion.
bool is_integer(const Number& number, int64_t integer) {
  return number.dtype() == DType::int64 &&
         std::memcmp(number.data(), &integer, sizeof(integer)) == 0;
}

bool equals(const Number& number, int integer) {
  if (is_integer(number, integer)) return true;
  const Complex<double> value = complex_of(number.view());
  return value.real == integer && value.imag == 0;
}

Complex<double> check_factor(std::string_view name, const Number& number, int usual, DType dtype) {
  if (is_integer(number, usual)) return {static_cast<double>(usual), 0};
  const Complex<double> factor = complex_of(number.view());
  if (factor.imag != 0 && !is_complex(dtype)) {
    throw TypeError(join(name, " is complex, but x has dtype ", dtype));
  }
  if (factor.real != usual && !is_float(dtype) && !is_complex(dtype)) {
    throw TypeError(join(name, " is given, but x has dtype ", dtype, ", not a floating type"));
  }
  return factor;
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

  check_types(given.dtype(), x.dtype(), out.dtype(), semiring);
  check_shape("out", out, product_shape(argument_of(given), x.shape()));
  check_distinct_elements("out", out);
  check_disjoint("out", out, "x", x);
  check_disjoint("out", out, "the matrix's data", matrix.values.array);
  target.check_reaches("x", x);
  target.check_reaches("out", out);

  const DType index_type = pattern.indices.array.dtype();
  const int64_t widest_index = size_of(index_type) == 4 ? highest<uint32_t>() : highest<int64_t>();
  const Complex<double> old_weight = check_factor("beta", beta, 0, x.dtype());
  const Complex<double> weight = check_factor("alpha", alpha, 1, x.dtype());
  if (out.size() == 0) return;
  // Kernels take contiguous values.
  const InputView& values = matrix.values.array;
  Storage working(target, Storage::Life::call);
  const bool is_strided = values.size() > 1 && values.byte_strides()[0] != size_of(values.dtype());
  const void* contiguous =
      is_strided ? copy_vector(target, working, values, values.dtype()).data() : values.data();
  // Rows of x are worth a copy if each is gathered a few times.
  const int64_t columns = x.rank() == 2 ? x.shape()[1] : 1;
  const auto fits = [](int64_t stride) { return stride >= 0 && stride <= highest<uint32_t>(); };
  const bool has_rows =
      columns_of(x).column_stride == size_of(x.dtype()) && fits(columns_of(x).row_stride);
  const bool has_many_columns = columns >= tuning().spmm_min_columns && size_of(index_type) == 4 &&
                                fits(columns * size_of(x.dtype())) && x.size() > 0 &&
                                (has_rows || values.size() >= 2 * pattern.columns);
  const DenseColumns factors = columns_of(
      has_many_columns && !has_rows ? dense_copy(device, target, working, x, x.dtype()) : x);
  const SparseProduct product{
      semiring,
      {contiguous, order != nullptr ? order->array.data() : nullptr, pattern.indices.array.data(),
       min(pattern.columns - 1, widest_index), factors, columns_of(out), columns, weight,
       old_weight, convert<bool>(old_weight)},
      given.dtype(),
      x.dtype(),
      out.dtype(),
      index_type,
      order != nullptr ? &order->array : nullptr,
      has_many_columns};
  if (target.queue() != nullptr) {
    gpu::multiply(*target.queue(), product, pattern.rows.on_gpu, pattern.narrow, pattern.staged);
  } else {
    cpu::multiply(product, pattern.rows.on_cpu);
  }
}

}  // namespace

SpmvFunction::SpmvFunction(Arguments& in)
    : x(in.array("x")),
      matrix(in.matrix()),
      alpha(in.number("alpha")),
      beta(in.number("beta")),
      semiring(static_cast<Semiring>(in.choice("semiring", kSemirings))),
      chosen(in.dtype()) {}

void SpmvFunction::infer_shape(Results& results) const {
  results.shape = product_shape(matrix, x.shape());
  const bool reads_out = !equals(beta, 0);
  if (semiring != Semiring::plus_times && (reads_out || !equals(alpha, 1))) {
    throw ValueError("alpha and beta are only for the semiring plus_times");
  }
  if (reads_out && !results.has_out()) throw ValueError("beta is not 0, so out is needed");
}

void SpmvFunction::infer_types(Results& results) const {
  const DType result = chosen.value_or(x.dtype());
  check_types(matrix.dtype, x.dtype(), result, semiring);
  results.add(result);
}

void SpmvFunction::run(const Device& device, Outputs out) const {
  multiply(device, *matrix.plan, x, out[0], semiring, alpha, beta);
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
