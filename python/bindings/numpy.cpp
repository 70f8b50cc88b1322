// NumPy arrays, and whatever NumPy can make an array of.
#include <monofold/error.hpp>

#include <span>

#include "library.hpp"
#include "message.hpp"

namespace monofold::python {
namespace {

using detail::join;

Array from_buffer(nb::object array, DType dtype) {
  // Asking for no format lets through types that have none, such as bfloat16.
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  const auto rank = static_cast<std::size_t>(buffer.ndim);
  return {{buffer.buf, dtype, Dims(std::span(buffer.shape, rank)),
           Dims(std::span(buffer.strides, rank))},
          buffer.readonly == 0,
          std::move(array)};
}

class NumPy : public Library {
 public:
  int gpu_of(std::string_view /*name*/, nb::handle /*array*/) const override { return kOnCpu; }

  Array read(std::string_view name, nb::handle given, uint64_t /*stream*/) const override {
    nb::object array = nb::borrow(given);
    if (!array.type().is(ndarray_)) {
      if (nb::isinstance(array, numpy_.attr("ma").attr("MaskedArray"))) {
        throw TypeError(join(name, " is a masked array, whose mask monofold would ignore"));
      }
      array = numpy_.attr("asarray")(array);
    }
    const DType dtype = dtypes_.parse(name, nb::getattr(array, dtype_name_));
    return from_buffer(std::move(array), dtype);
  }

  Array write(std::string_view name, nb::handle array, uint64_t stream) const override {
    if (!nb::isinstance(array, ndarray_)) {
      throw TypeError(
          join(name, " must be an array, but is of type ", nb::inst_name(array).c_str()));
    }
    return read(name, array, stream);
  }

  Output empty(nb::handle /*like*/, const Dims& shape, DType dtype,
               uint64_t /*stream*/) const override {
    const nb::object array = empty_(to_tuple(shape), dtypes_[dtype]);
    return {array, from_buffer(array, dtype)};
  }

  nb::object deliver(const Output& result, uint64_t /*stream*/,
                     nb::handle /*inputs*/) const override {
    if (result.memory.view.rank() > 0) return result.array;
    return result.array[nb::tuple()];
  }

 private:
  nb::object numpy_ = nb::module_::import_("numpy");
  nb::object ndarray_ = numpy_.attr("ndarray");
  nb::object empty_ = numpy_.attr("empty");
  nb::handle dtype_name_ = interned("dtype");
  DTypeObjects dtypes_{nb::module_::import_("monofold._dtypes").attr("numpy_dtype")};
};

}  // namespace

std::unique_ptr<Library> make_numpy_library() { return std::make_unique<NumPy>(); }

}  // namespace monofold::python
