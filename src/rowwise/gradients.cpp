#include "core/message.hpp"
#include "rowwise/call.hpp"
#include "rowwise/function.hpp"
#include "softmax/form.hpp"

namespace monofold::detail {
namespace {

// In the order of RowFunction, from softmax_gradient on.
constexpr std::string_view kGradientNames[] = {
    "softmax", "softmax_of_result", "log_softmax", "logsumexp", "entropy", "cross_entropy", "var"};
constexpr const char* kGradientInputs[] = {"x", "grad", "target", "largest", "rest"};

std::vector<InputView> read_gradient_inputs(Arguments& in) {
  std::vector<InputView> inputs{in.array("x"), in.array("grad")};
  for (const char* name : std::span(kGradientInputs).subspan(2)) {
    if (!in.skip_none()) inputs.push_back(in.array(name));
  }
  return inputs;
}

}  // namespace

RowGradientFunction::RowGradientFunction(Arguments& in)
    : inputs(read_gradient_inputs(in)),
      program(in.choice("function", kGradientNames) +
              static_cast<int>(RowFunction::softmax_gradient)),
      axes(in.axes()),
      ddof(in.real("ddof")),
      ignored(in.optional_integer("ignore_index")),
      chosen(in.dtype()) {
  const bool has_target = program == static_cast<int>(RowFunction::cross_entropy_gradient);
  if (inputs.size() != (has_target ? std::size(kGradientInputs) : 2)) {
    throw ValueError(join("that gradient does not take ", inputs.size(), " arrays"));
  }
}

void RowGradientFunction::infer_shape(Results& results) const {
  results.shape = broadcast_shape(inputs, kGradientInputs);
  check_axes(axes, results.shape.size());
}

void RowGradientFunction::run(const Device& device, Outputs out) const {
  const Target target(device);
  check_floating_result("x", inputs[0].dtype(), inputs[1].dtype());
  check_floating_result("x", inputs[0].dtype(), out[0].dtype());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    check_real_input(target, kGradientInputs[i], inputs[i], out[0]);
  run_rows(target, {static_cast<RowFunction>(program),
                    inputs,
                    inputs[1].dtype(),
                    check_axes(axes, out[0].rank()),
                    ddof,
                    out[0],
                    {},
                    ignored});
}

}  // namespace monofold::detail
