// Scans.
#include <monofold/error.hpp>

#include "core/broadcast.hpp"
#include "functions.hpp"
#include "operators.hpp"
#include "result_types.hpp"
#include "scan/checked_scan.hpp"

namespace monofold::python {
namespace {

using detail::Builtin;

ScanOptions parse_options(nb::handle exclusive, nb::handle reverse, nb::handle include_initial) {
  const auto truth = [](nb::handle flag) { return static_cast<bool>(nb::bool_(flag)); };
  return {truth(exclusive), truth(reverse), truth(include_initial)};
}

int64_t parse_axis(nb::handle axis, const Dims& shape) {
  return axis.is_none() ? detail::only_axis(shape) : parse_integer("axis", axis);
}

nb::object scan_arrays(nb::handle op, nb::handle x, nb::handle axis, nb::handle exclusive,
                       nb::handle reverse, nb::handle include_initial, nb::handle dtype,
                       nb::handle out, nb::handle stream, nb::handle device) {
  if (const nb::handle other = delegate_for(x)) {
    const bool is_number = !axis.is_none() && nb::getattr(x, "ndim", nb::none()).equal(nb::int_(0));
    return other.attr("scan")(op, is_number ? nb::object(x[nb::none()]) : nb::borrow(x), axis,
                              exclusive, reverse, include_initial, dtype, out, stream, device);
  }
  OperatorCall call(op, x, dtype, stream, device);
  const ScanOptions options = parse_options(exclusive, reverse, include_initial);
  Dims shape = detail::broadcast_shape(call.inputs(), call.input_names());
  const int64_t along = parse_axis(axis, shape);
  if (shape.size() == 0) {
    call.add_axis();
    shape = {1};
  }
  const auto outputs = call.outputs(detail::scanned_shape(shape, along, options), out);
  {
    const ReleasedUnlessBrief released(call.device(), shape);
    scan(call.device(), call.ops(), call.inputs(), along, outputs, options);
  }
  return call.deliver();
}

// Reads an argument that may be a Python number, and promotes `type` by it as NumPy would.
ArrayOrNumber read_array_or_number(const Call& call, const char* name, nb::handle value,
                                   DType& type, nb::list& owners) {
  const bool is_exact = !is_float(type) && !is_complex(type);
  if (PyComplex_CheckExact(value.ptr())) {
    type = detail::promote(type, is_exact ? DType::complex128 : DType::complex64);
    return Complex<double>{PyComplex_RealAsDouble(value.ptr()),
                           PyComplex_ImagAsDouble(value.ptr())};
  }
  if (is_exact && PyLong_Check(value.ptr())) {
    if (int64_t number = 0; nb::try_cast(value, number)) return number;
    if (uint64_t number = 0; nb::try_cast(value, number)) return number;
    throw ValueError(std::string(name) + " does not fit in 64 bits");
  }
  if (PyFloat_CheckExact(value.ptr()) || PyLong_Check(value.ptr())) {
    if (is_exact) type = DType::float64;
    return static_cast<double>(nb::float_(value));
  }
  static const nb::handle kNumPyScalar =
      nb::object(nb::module_::import_("numpy").attr("generic")).release();
  // It is on the host, whatever the call's device, but has a type as an array does.
  if (nb::isinstance(value, kNumPyScalar)) {
    type = detail::promote(type, parse_dtype(name, value.attr("dtype")));
    return read_array_or_number(call, name, value.attr("item")(), type, owners);
  }
  const Array array = call.read(name, value);
  owners.append(array.owner);
  type = detail::promote(type, array.view.dtype());
  return array.view;
}

nb::object linear_recurrence_arrays(nb::handle a, nb::handle b, nb::handle axis, nb::handle initial,
                                    nb::handle exclusive, nb::handle reverse,
                                    nb::handle include_initial, nb::handle dtype, nb::handle out,
                                    nb::handle stream, nb::handle device) {
  if (const nb::handle other = delegate_for(nb::make_tuple(b, a, initial))) {
    return other.attr("linear_recurrence")(a, b, axis, initial, exclusive, reverse, include_initial,
                                           dtype, out, stream, device);
  }
  const Call call("b", b, stream, device);
  const InputView& terms = call.input().view;
  DType type = terms.dtype();
  nb::list owners;
  const ArrayOrNumber factors = read_array_or_number(call, "a", a, type, owners);
  std::optional<ArrayOrNumber> start;
  if (!initial.is_none()) start = read_array_or_number(call, "initial", initial, type, owners);

  const Builtin& builtin = Builtin::of("linear_recurrence");
  const ScanOptions options = parse_options(exclusive, reverse, include_initial);
  const InputView both[] = {factors.view(), terms};
  const Dims shape = detail::broadcast_shape(both, builtin.input_names);
  const int64_t along = parse_axis(axis, shape);
  const Output result =
      call.output("out", out, detail::scanned_shape(shape, along, options),
                  result_type(call.library(), builtin, 0, type, parse_chosen(dtype)));
  {
    const ReleasedGil released;
    linear_recurrence(call.device(), factors, terms, along, result.memory.view, start, options);
  }
  return call.deliver(result, out);
}

}  // namespace

void bind_scans(nb::module_& core) {
  const auto any = nb::arg().none();
  core.def("scan", &scan_arrays, any, any, any, any, any, any, any, any, any, any, kEntered);
  core.def("linear_recurrence", &linear_recurrence_arrays, any, any, any, any, any, any, any, any,
           any, any, any, kEntered);
}

}  // namespace monofold::python
