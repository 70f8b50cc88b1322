// Scans.
#include <monofold/error.hpp>
#include <monofold/scan.hpp>

#include <nanobind/stl/string_view.h>

#include <mutex>

#include "functions.hpp"
#include "result_types.hpp"

namespace monofold::python {
namespace {

using detail::Builtin;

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

void bind_scans(nb::module_& core) {
  const auto any = nb::arg().none();
  core.def("cumsum", &cumsum_array, any, any, any, any, any);
  nb::class_<SharedAccumulator>(core, "Accumulator")
      .def(nb::init<std::string_view, nb::handle>(), nb::arg(), any)
      .def("scan", &SharedAccumulator::scan, any, any, any)
      .def("count", &SharedAccumulator::count);
}

}  // namespace monofold::python
