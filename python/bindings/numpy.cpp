// NumPy arrays, and whatever NumPy can make an array of.
#include <monofold/error.hpp>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <span>

#include "core/message.hpp"
#include "library.hpp"

namespace monofold::python {
namespace {

using detail::join;

PyArrayObject* fields_of(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

Array from_array(nb::object array, DType dtype) {
  PyArrayObject* fields = fields_of(array);
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(fields));
  return {{PyArray_DATA(fields), dtype, Dims(std::span(PyArray_DIMS(fields), rank)),
           Dims(std::span(PyArray_STRIDES(fields), rank))},
          PyArray_ISWRITEABLE(fields) != 0,
          std::move(array)};
}

nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

// A scalar that no one else has yet may be written, which saves making an array first.
template <class Object>
Output new_scalar(PyTypeObject& type, DType dtype) {
  const nb::object scalar = checked(type.tp_alloc(&type, 0));
  const Dims none;
  const OutputView view(&reinterpret_cast<Object*>(scalar.ptr())->obval, dtype, none, none);
  return {scalar, {view, true, scalar}};
}

// Importing numpy.ma would be slow, and there is no masked array until someone has.
bool is_masked(nb::handle array) {
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy.ma");
  if (module == nullptr) return false;
  const nb::object type = nb::getattr(module, "MaskedArray", nb::none());
  return !type.is_none() && nb::isinstance(array, type);
}

class NumPy : public Library {
 public:
  NumPy() {
    if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
  }

  int gpu_of(std::string_view /*name*/, nb::handle /*array*/) const override { return kOnCpu; }

  Array read(std::string_view name, nb::handle given, uint64_t /*stream*/) const override {
    nb::object array = nb::borrow(given);
    if (!PyArray_CheckExact(array.ptr())) {
      if (is_masked(array)) {
        throw TypeError(join(name, " is a masked array, whose mask monofold would ignore"));
      }
      array = numpy_.attr("asarray")(array);
    }
    const bool is_swapped = PyArray_ISBYTESWAPPED(fields_of(array));
    if (is_swapped) array = hook("native")(array);
    const DType dtype =
        dtypes_.parse(name, reinterpret_cast<PyObject*>(PyArray_DESCR(fields_of(array))));
    Array memory = from_array(std::move(array), dtype);
    memory.is_copy = is_swapped;
    return memory;
  }

  Array write(std::string_view name, nb::handle array, uint64_t stream) const override {
    if (!PyArray_Check(array.ptr())) {
      throw TypeError(
          join(name, " must be an array, but is of type ", nb::inst_name(array).c_str()));
    }
    if (PyArray_ISBYTESWAPPED(fields_of(array))) {
      throw TypeError(join(name, " has swapped bytes, but must be in this machine's byte order"));
    }
    return read(name, array, stream);
  }

  Output empty(nb::handle /*like*/, int /*gpu*/, const Dims& shape, DType dtype,
               uint64_t /*stream*/) const override {
    if (shape.size() == 0) {
      if (dtype == DType::int64) return new_scalar<PyLongScalarObject>(PyLongArrType_Type, dtype);
      if (dtype == DType::float32)
        return new_scalar<PyFloatScalarObject>(PyFloatArrType_Type, dtype);
      if (dtype == DType::float64)
        return new_scalar<PyDoubleScalarObject>(PyDoubleArrType_Type, dtype);
    }
    auto* type = reinterpret_cast<PyArray_Descr*>(dtypes_[dtype].inc_ref().ptr());
    const nb::object array = checked(PyArray_NewFromDescr(
        &PyArray_Type, type, shape.size(), shape.begin(), nullptr, nullptr, 0, nullptr));
    return {array, from_array(array, dtype)};
  }

  nb::object deliver(const Output& result, uint64_t /*stream*/) const override {
    if (result.memory.view.rank() > 0 || !PyArray_CheckExact(result.array.ptr()))
      return result.array;
    return checked(PyArray_ToScalar(result.memory.view.data(), fields_of(result.array)));
  }

 private:
  nb::object numpy_ = nb::module_::import_("numpy");
  DTypeObjects dtypes_{nb::borrow(hook("numpy_dtype"))};
};

}  // namespace

std::unique_ptr<Library> make_numpy_library() { return std::make_unique<NumPy>(); }

}  // namespace monofold::python
