#include <monofold/error.hpp>
#include <monofold/ops/logsumexp.hpp>
#include <monofold/softmax.hpp>

#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "core/target.hpp"
#include "softmax/cpu.hpp"
#include "softmax/cuda.hpp"

namespace monofold {
namespace detail {

void check_floating_result(std::string_view name, DType x, DType out) {
  if (is_complex(x)) throw TypeError(join(name, " has dtype ", x, ", but must have a real type"));
  if (!is_float(out)) {
    throw TypeError(join("dtype, the type of out, must be a real floating type, but is ", out));
  }
}

DType floating_result(std::string_view name, DType x, std::optional<DType> chosen) {
  const DType result = chosen.value_or(is_float(x) ? x : DType::float64);
  check_floating_result(name, x, result);
  return result;
}

namespace {

void normalize(const Device& device, SoftmaxForm form, const InputView& x, const Axes& axes,
               const OutputView& out) {
  const Target target(device);
  const AxisSet folded = check_axes(axes, x.rank());
  check_floating_result("x", x.dtype(), out.dtype());
  check_shape("out", out, x.shape());
  check_distinct_elements("out", out);
  if (!is_in_place(out, x)) check_disjoint("out", out, "x", x);
  target.check_reaches("x", x);
  target.check_reaches("out", out);
  if (x.size() == 0) return;

  const OperatorFacts op =
      out.dtype() == DType::float64 ? kFactsOf<LogSumExp<double>> : kFactsOf<LogSumExp<float>>;
  DenseCopies copies(target);
  Problem problem = make_problem(Family::scan, op, {&x, 1}, folded, {&out, 1}, copies);
  problem.cast[0] = out.dtype();
  if (target.queue() != nullptr) {
    gpu::softmax(*target.queue(), form, problem);
  } else {
    cpu::softmax(form, problem);
  }
  copies.write_back();
}

}  // namespace
}  // namespace detail

void softmax(const Device& device, const InputView& x, const Axes& axis, const OutputView& out) {
  detail::normalize(device, detail::SoftmaxForm::plain, x, axis, out);
}

void log_softmax(const Device& device, const InputView& x, const Axes& axis,
                 const OutputView& out) {
  detail::normalize(device, detail::SoftmaxForm::log, x, axis, out);
}

}  // namespace monofold
