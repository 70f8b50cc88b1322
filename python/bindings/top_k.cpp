// top_k.
#include <monofold/error.hpp>
#include <monofold/top_k.hpp>

#include "call.hpp"
#include "core/message.hpp"
#include "functions.hpp"
#include "top_k/problem.hpp"

namespace monofold::python {
namespace {

using detail::join;

TopKMode parse_mode(nb::handle mode) {
  const auto is = [&](const char* name) {
    return PyUnicode_Check(mode.ptr()) && PyUnicode_CompareWithASCIIString(mode.ptr(), name) == 0;
  };
  if (is("largest")) return TopKMode::largest;
  if (is("smallest")) return TopKMode::smallest;
  throw ValueError(join("mode must be 'largest' or 'smallest', but is ", nb::repr(mode).c_str()));
}

nb::object top_k_array(nb::handle x, nb::handle k, nb::handle axis, nb::handle mode, nb::handle out,
                       nb::handle stream) {
  if (const nb::handle other = delegate_for(x)) {
    return other.attr("top_k")(x, k, axis, mode, out, stream);
  }
  if (!out.is_none() && (!nb::isinstance<nb::tuple>(out) || nb::len(out) != 2)) {
    throw TypeError("out must be a tuple of 2 arrays");
  }
  const auto given = [&](int i) -> nb::handle {
    return out.is_none() ? out : PyTuple_GET_ITEM(out.ptr(), i);
  };
  const int64_t count = parse_integer("k", k);
  const int64_t along = parse_integer("axis", axis);
  const TopKMode chosen = parse_mode(mode);

  const Call call("x", x, stream);
  const InputView& input = call.input().view;
  const Dims shape = detail::top_k_shape(input, count, along);
  const Output values = call.output("out.values", given(0), shape, input.dtype());
  const Output indices = call.output("out.indices", given(1), shape, DType::int64);
  {
    const ReleasedGil released;
    top_k(call.device(), input, count, along, values.memory.view, indices.memory.view, chosen);
  }
  return nb::make_tuple(call.deliver(values, given(0)), call.deliver(indices, given(1)));
}

}  // namespace

void bind_top_k(nb::module_& core) {
  const auto any = nb::arg().none();
  core.def("top_k", &top_k_array, any, any, any, any, any, any, kEntered);
}

}  // namespace monofold::python
