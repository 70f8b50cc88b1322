#include "arguments.hpp"

#include <monofold/error.hpp>

#include "core/message.hpp"

namespace monofold::python {

using detail::join;

DType dtype_named(std::string_view argument, std::string_view name) {
  for (int i = 0; i < detail::kDTypeCount; ++i) {
    if (name == name_of(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  throw TypeError(join(argument, ": the dtype ", name,
                       " is not supported; monofold takes bool, integers, float16, bfloat16, "
                       "float32, float64, complex64 and complex128"));
}

DType parse_dtype(std::string_view argument, nb::handle dtype) {
  static const nb::handle kNameOf = hook("name_of");
  return dtype_named(argument, nb::str(kNameOf(dtype)).c_str());
}

Dims parse_dims(std::string_view argument, nb::handle integers) {
  if (!is_tuple(integers)) return {parse_integer(argument, integers)};
  Dims dims;
  for (const nb::handle each : nb::borrow<nb::tuple>(integers))
    dims.push_back(parse_integer(argument, each));
  return dims;
}

int64_t parse_integer(std::string_view argument, nb::handle value) {
  if (PyBool_Check(value.ptr()) || PyIndex_Check(value.ptr()) == 0) {
    throw TypeError(join(argument, " must be one integer, but is ", nb::repr(value).c_str()));
  }
  // Clips a huge value, which whoever uses it then finds out of range.
  const Py_ssize_t integer = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (integer == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return integer;
}

Number parse_number(std::string_view argument, nb::handle value) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
  if (PyLong_Check(value.ptr())) {
    const nb::int_ integer(value);
    if (int64_t number = 0; nb::try_cast(integer, number)) return number;
    if (uint64_t number = 0; nb::try_cast(integer, number)) return number;
    return static_cast<double>(nb::float_(value));
  }
  if (PyComplex_Check(value.ptr())) {
    return Complex<double>{PyComplex_RealAsDouble(value.ptr()),
                           PyComplex_ImagAsDouble(value.ptr())};
  }
  const nb::object plain = hook("python_number")(value);
  if (plain.is_none()) {
    throw TypeError(
        join(argument, " must be a number, but is of type ", nb::inst_name(value).c_str()));
  }
  return parse_number(argument, plain);
}

nb::tuple to_tuple(const Dims& dims) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(dims.size()));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int i = 0; i < dims.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, nb::int_(dims[i]).release().ptr());
  }
  return tuple;
}

uint64_t parse_stream(nb::handle stream) {
  nb::object handle = nb::borrow(stream);
  if (PyLong_Check(stream.ptr()) == 0) {
    handle = nb::hasattr(stream, "__cuda_stream__")
                 ? stream.attr("__cuda_stream__")()[1]
                 : nb::getattr(stream, "cuda_stream", nb::getattr(stream, "ptr", stream));
  }
  uint64_t value = 0;
  if (PyBool_Check(handle.ptr()) || PyIndex_Check(handle.ptr()) == 0 ||
      !nb::try_cast(handle, value)) {
    throw TypeError(
        join("stream must be a CUDA stream or its handle, but is ", nb::repr(stream).c_str()));
  }
  return value;
}

}  // namespace monofold::python
