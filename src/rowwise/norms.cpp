#include <cmath>

#include "core/message.hpp"
#include "rowwise/call.hpp"
#include "rowwise/function.hpp"
#include "softmax/form.hpp"

namespace monofold {
namespace detail {
namespace {

AxisSet check_norm_shapes(const InputView& x, const NormOptions& options) {
  const AxisSet folded = check_axes(options.axis, x.rank());
  const Dims row = folded_shape(x.shape(), folded);
  if (options.weight) check_shape("weight", *options.weight, row);
  if (options.bias) check_shape("bias", *options.bias, row);
  if (options.eps && (*options.eps < 0 || !std::isfinite(*options.eps))) {
    throw ValueError(join("eps must be finite and not negative, but is ", *options.eps));
  }
  return folded;
}

// Along the folded axes of `out`.
InputView checked_weight(const Target& target, std::string_view name,
                         const std::optional<InputView>& weight, const OutputView& out,
                         AxisSet folded) {
  if (!weight) return {&kMissingWeight, DType::float32, {}, {}};
  check_real_input(target, name, *weight, out);
  return with_axes(*weight, out.shape(), folded);
}

void run_norm(const Device& device, bool centres, const InputView& x, const OutputView& out,
              const NormOptions& options) {
  const Target target(device);
  const AxisSet folded = check_norm_shapes(x, options);
  if (options.bias && !centres) throw ValueError("bias is given, but rms_norm takes none");
  check_floating_result("x", x.dtype(), out.dtype());
  check_shape("out", out, x.shape());
  check_distinct_elements("out", out);
  if (!is_in_place(out, x)) check_disjoint("out", out, "x", x);
  target.check_reaches("x", x);
  target.check_reaches("out", out);
  const InputView inputs[] = {x, checked_weight(target, "weight", options.weight, out, folded),
                              checked_weight(target, "bias", options.bias, out, folded)};
  run_rows(target, {centres ? RowFunction::layer_norm : RowFunction::rms_norm,
                    std::span(inputs).first(centres ? 3 : 2), out.dtype(), folded,
                    options.eps.value_or(centres ? 1e-5 : 1e-6), out});
}

}  // namespace

NormArguments::NormArguments(Arguments& in)
    : x(in.array("x")),
      options{in.optional_array("weight"), in.optional_array("bias"), in.axes(), in.real("eps")},
      chosen(in.dtype()) {}

void NormArguments::infer_shape(Results& results) const {
  check_norm_shapes(x, options);
  results.shape = x.shape();
}

void NormArguments::infer_types(Results& results) const {
  results.add(floating_result("x", x.dtype(), chosen));
}

NormGradientFunction::NormGradientFunction(Arguments& in)
    : grad(in.array("grad")), norm(in), centres(in.flag()), wants_weight(in.flag()) {}

void NormGradientFunction::infer_shape(Results& results) const {
  const Dims row = folded_shape(grad.shape(), check_norm_shapes(norm.x, norm.options));
  check_shape("grad", grad, norm.x.shape());
  results.shape = grad.shape();
  results.later_shapes = {wants_weight ? row : Dims{0}, norm.options.bias ? row : Dims{0}};
}

void NormGradientFunction::infer_types(Results& results) const {
  const auto type_of = [&](const std::optional<InputView>& array) {
    return array && is_float(array->dtype()) ? array->dtype() : grad.dtype();
  };
  check_floating_result("x", norm.x.dtype(), grad.dtype());
  results.add(kOutputs,
              {type_of(norm.x), type_of(norm.options.weight), type_of(norm.options.bias)});
}

void NormGradientFunction::run(const Device& device, Outputs out) const {
  const Target target(device);
  const NormOptions& options = norm.options;
  const AxisSet folded = check_axes(options.axis, grad.rank());
  check_real_input(target, "x", norm.x, out[0]);
  check_real_input(target, "grad", grad, out[0]);
  const InputView inputs[] = {norm.x, grad,
                              checked_weight(target, "weight", options.weight, out[0], folded)};
  const OutputView* sums[] = {wants_weight ? &out[1] : nullptr, options.bias ? &out[2] : nullptr};
  const bool has_sums = wants_weight || options.bias;
  const auto of_rms = has_sums ? RowFunction::rms_norm_gradients : RowFunction::rms_norm_gradient;
  const auto function = static_cast<RowFunction>(static_cast<int>(of_rms) + (centres ? 1 : 0));
  run_rows(target, {function, inputs, grad.dtype(), folded, options.eps.value_or(0), out[0],
                    std::span(sums).first(static_cast<std::size_t>(facts_of(function).sums))});
}

}  // namespace detail

void rms_norm(const Device& device, const InputView& x, const OutputView& out,
              const NormOptions& options) {
  detail::run_norm(device, false, x, out, options);
}

void layer_norm(const Device& device, const InputView& x, const OutputView& out,
                const NormOptions& options) {
  detail::run_norm(device, true, x, out, options);
}

}  // namespace monofold
