// Reductions.
#include <monofold/error.hpp>
#include <monofold/reduce.hpp>

#include "core/broadcast.hpp"
#include "core/checks.hpp"
#include "functions.hpp"
#include "operators.hpp"

namespace monofold::python {
namespace {

nb::object reduce_views(OperatorCall& call, std::span<const InputView> inputs, const Axes& axes,
                        nb::handle keepdims, nb::handle out) {
  const Dims shape = detail::broadcast_shape(inputs, call.input_names());
  const std::span<const OutputView> outputs =
      call.outputs(detail::reduced_shape(shape, detail::check_axes(axes, shape.size()),
                                         static_cast<bool>(nb::bool_(keepdims))),
                   out);
  {
    const ReleasedUnlessBrief released(call.device(), shape);
    reduce(call.device(), call.ops(), inputs, axes, outputs);
  }
  return call.deliver();
}

nb::object reduce_arrays(nb::handle op, nb::handle x, nb::handle axis, nb::handle keepdims,
                         nb::handle dtype, nb::handle out, nb::handle stream, nb::handle device) {
  if (const nb::handle other = delegate_for(x)) {
    return other.attr("reduce")(op, x, axis, keepdims, dtype, out, stream, device);
  }
  OperatorCall call(op, x, dtype, stream, device);
  const Axes axes = axis.is_none() ? Axes(all_axes) : Axes(parse_dims("axis", axis));
  return reduce_views(call, call.inputs(), axes, keepdims, out);
}

nb::object vecdot_arrays(nb::handle x, nb::handle y, nb::handle axis, nb::handle keepdims,
                         nb::handle dtype, nb::handle out, nb::handle stream, nb::handle device) {
  static const nb::handle kName = interned("vecdot");
  const nb::tuple both = nb::make_tuple(x, y);
  if (const nb::handle other = delegate_for(both)) {
    return other.attr("vecdot")(x, y, axis, keepdims, dtype, out, stream, device);
  }
  if (axis.is_none() || nb::isinstance<nb::tuple>(axis)) {
    return reduce_arrays(kName, both, axis, keepdims, dtype, out, stream, device);
  }
  OperatorCall call(kName, both, dtype, stream, device);
  const int64_t along = parse_dims("axis", axis)[0];
  return reduce_views(call, detail::align_vectors(call.inputs()[0], call.inputs()[1], along), along,
                      keepdims, out);
}

}  // namespace

void bind_reductions(nb::module_& core) {
  const auto any = nb::arg().none();
  core.def("reduce", &reduce_arrays, any, any, any, any, any, any, any, any, kEntered);
  core.def("vecdot", &vecdot_arrays, any, any, any, any, any, any, any, any, kEntered);
}

}  // namespace monofold::python
