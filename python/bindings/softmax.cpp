// softmax and log_softmax.
#include <monofold/softmax.hpp>

#include "functions.hpp"
#include "result_types.hpp"

namespace monofold::python {
namespace {

using Function = void(const Device&, const InputView&, const Axes&, const OutputView&);

template <Function* Normalize>
nb::object normalize_array(nb::handle x, nb::handle axis, nb::handle dtype, nb::handle out,
                           nb::handle stream) {
  if (const nb::handle other = delegate_for(x)) {
    const bool is_log = Normalize == static_cast<Function*>(log_softmax);
    return other.attr(is_log ? "log_softmax" : "softmax")(x, axis, dtype, out, stream);
  }
  const Call call("x", x, stream);
  const InputView& input = call.input().view;
  const Axes axes = axis.is_none() ? Axes(all_axes) : Axes(parse_dims("axis", axis));
  const Output result = call.output("out", out, input.shape(), softmax_type(input.dtype(), dtype));
  {
    const ReleasedGil released;
    Normalize(call.device(), input, axes, result.memory.view);
  }
  return call.deliver(result, out);
}

}  // namespace

void bind_softmax(nb::module_& core) {
  const auto any = nb::arg().none();
  core.def("softmax", &normalize_array<softmax>, any, any, any, any, any, kEntered);
  core.def("log_softmax", &normalize_array<log_softmax>, any, any, any, any, any, kEntered);
}

}  // namespace monofold::python
