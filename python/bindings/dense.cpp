// Reductions and scans.
#include <monofold/monofold.hpp>

#include <nanobind/stl/string_view.h>

#include <mutex>
#include <vector>

#include "builtins.hpp"
#include "call.hpp"
#include "checks.hpp"
#include "functions.hpp"
#include "message.hpp"

namespace monofold::python {
namespace {

using detail::Builtin;
using detail::join;

std::optional<DType> parse_chosen(nb::handle dtype) {
  return dtype.is_none() ? std::nullopt : std::optional(parse_dtype("dtype", dtype));
}

DType result_type(const Call& call, const Builtin& builtin, int output,
                  std::optional<DType> chosen) {
  const DType dtype = builtin.result_type(output, call.input().view.dtype(), chosen);
  return builtin.takes_dtype && !chosen && dtype == DType::uint64 ? call.library().unsigned_sum()
                                                                  : dtype;
}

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

// Calls scan(device, input, output) without the GIL.
template <class Scan>
nb::object scan_array(Op op, std::string_view name, nb::handle x, std::optional<DType> dtype,
                      nb::handle out, nb::handle stream, const Scan& scan) {
  const Call call(name, x, stream);
  call.library().check_no_gradient(name, x);
  const InputView& input = call.input().view;
  const Output result =
      call.output("out", out, input.shape(), result_type(call, Builtin::of(op), 0, dtype));
  {
    const nb::gil_scoped_release released;
    scan(call.device(), input, result.memory.view);
  }
  return call.deliver(result, out);
}

nb::object cumsum_array(nb::handle x, nb::handle axis, nb::handle dtype, nb::handle out,
                        nb::handle stream) {
  if (nb::isinstance<nb::tuple>(axis)) throw TypeError("axis must be one integer");
  const int64_t along = axis.is_none() ? 0 : parse_dims("axis", axis)[0];
  return scan_array("sum", "x", x, parse_chosen(dtype), out, stream,
                    [&](const Device& device, const InputView& input, const OutputView& output) {
                      cumsum(device, input, along, output);
                    });
}

// Python objects may be shared between threads, and calls run without the GIL.
class SharedAccumulator {
 public:
  SharedAccumulator(std::string_view op, nb::handle dtype)
      : op_(op), dtype_(parse_chosen(dtype)), accumulator_(op_) {}

  nb::object scan(nb::handle chunk, nb::handle out, nb::handle stream) {
    return scan_array(op_, "chunk", chunk, dtype_, out, stream,
                      [&](const Device& device, const InputView& input, const OutputView& output) {
                        const std::lock_guard lock(mutex_);
                        accumulator_.scan(device, input, output);
                      });
  }

  int64_t count() {
    const nb::gil_scoped_release released;
    const std::lock_guard lock(mutex_);
    return accumulator_.count();
  }

 private:
  Op op_;
  std::optional<DType> dtype_;
  Accumulator accumulator_;
  std::mutex mutex_;
};

}  // namespace

void bind_dense(nb::module_& core) {
  const auto any = nb::arg().none();
  core.def("reduce", &reduce_array, nb::arg(), any, any, any, any, any, any);
  core.def("cumsum", &cumsum_array, any, any, any, any, any);
  nb::class_<SharedAccumulator>(core, "Accumulator")
      .def(nb::init<std::string_view, nb::handle>(), nb::arg(), any)
      .def("scan", &SharedAccumulator::scan, any, any, any)
      .def("count", &SharedAccumulator::count);
}

}  // namespace monofold::python
