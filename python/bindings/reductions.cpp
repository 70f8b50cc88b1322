// Reductions.
#include <monofold/error.hpp>
#include <monofold/reduce.hpp>

#include <nanobind/stl/string_view.h>

#include <vector>

#include "checks.hpp"
#include "functions.hpp"
#include "message.hpp"
#include "result_types.hpp"

namespace monofold::python {
namespace {

using detail::Builtin;
using detail::join;

// Returns the result, or a tuple of them.
nb::object reduce_array(std::string_view name, nb::handle x, nb::handle axis, nb::handle keepdims,
                        nb::handle dtype, nb::handle out, nb::handle stream) {
  const Op op(name);
  const Builtin& builtin = Builtin::of(op);
  const auto count = static_cast<std::size_t>(builtin.output_count());
  if (count > 1 && !out.is_none() && (!nb::isinstance<nb::tuple>(out) || nb::len(out) != count)) {
    throw TypeError(join("out must be a tuple of ", count, " arrays"));
  }
  const auto given = [&](std::size_t i) -> nb::handle {
    return count == 1 || out.is_none() ? out : PyTuple_GET_ITEM(out.ptr(), i);
  };

  const Call call("x", x, stream);
  if (builtin.has_gradient()) call.library().check_no_gradient("x", x);
  const InputView& input = call.input().view;
  const Axes axes = axis.is_none() ? Axes(all_axes) : Axes(parse_dims("axis", axis));
  const Dims shape = detail::reduced_shape(input.shape(), detail::check_axes(axes, input.rank()),
                                           static_cast<bool>(nb::bool_(keepdims)));
  const std::optional<DType> chosen = parse_chosen(dtype);

  std::vector<Output> results;
  std::vector<OutputView> views;
  for (std::size_t i = 0; i < count; ++i) {
    results.push_back(call.output(builtin.output_names[i], given(i), shape,
                                  result_type(call, builtin, static_cast<int>(i), chosen)));
    views.push_back(results.back().memory.view);
  }
  {
    const nb::gil_scoped_release released;
    reduce(call.device(), op, input, axes, views);
  }
  if (count == 1) return call.deliver(results[0], out);
  nb::list delivered;
  for (std::size_t i = 0; i < count; ++i) delivered.append(call.deliver(results[i], given(i)));
  return nb::tuple(delivered);
}

}  // namespace

void bind_reductions(nb::module_& core) {
  const auto any = nb::arg().none();
  core.def("reduce", &reduce_array, nb::arg(), any, any, any, any, any, any);
}

}  // namespace monofold::python
