#include "array.hpp"

#include <monofold/error.hpp>

#include <nanobind/ndarray.h>

#include <memory>
#include <span>

#include "message.hpp"

namespace monofold::python {
namespace {

using detail::join;

std::string dlpack_dtype_name(const nb::dlpack::dtype& dtype) {
  using Code = nb::dlpack::dtype_code;
  const int bits = dtype.bits;
  if (dtype.lanes == 1) {
    switch (static_cast<Code>(dtype.code)) {
      case Code::Bool:
        return "bool";
      case Code::Int:
        return join("int", bits);
      case Code::UInt:
        return join("uint", bits);
      case Code::Float:
        return join("float", bits);
      case Code::Bfloat:
        return join("bfloat", bits);
      case Code::Complex:
        return join("complex", bits);
      default:
        break;
    }
  }
  return join("DLPack type ", int{dtype.code}, " of ", int{dtype.lanes}, " x ", bits, " bits");
}

}  // namespace

DType parse_dtype(std::string_view argument, std::string_view name) {
  for (int i = 0; i < detail::kDTypeCount; ++i) {
    if (name == name_of(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  throw TypeError(join(argument, ": the dtype ", name,
                       " is not supported; monofold takes bool, integers, float16, bfloat16, "
                       "float32 and float64, in this machine's byte order"));
}

Dims parse_dims(std::string_view argument, nb::handle integers) {
  const auto parse = [&](nb::handle item) {
    if (PyBool_Check(item.ptr()) || PyIndex_Check(item.ptr()) == 0) {
      throw TypeError(join(argument, " takes integers, but is ", nb::repr(integers).c_str()));
    }
    // Clips a huge value, which whoever uses it then finds out of range.
    const Py_ssize_t value = PyNumber_AsSsize_t(item.ptr(), nullptr);
    if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    return value;
  };
  if (PyTuple_Check(integers.ptr()) == 0) return {parse(integers)};
  Dims dims;
  for (const nb::handle item : nb::borrow<nb::tuple>(integers)) dims.push_back(parse(item));
  return dims;
}

nb::tuple to_tuple(const Dims& dims) {
  nb::list items;
  for (const int64_t value : dims) items.append(value);
  return nb::tuple(items);
}

Array from_pointer(std::string_view name, nb::handle owner, uint64_t address,
                   std::string_view dtype, nb::handle shape, nb::handle strides,
                   bool strides_in_bytes, int gpu) {
  const DType type = parse_dtype(name, dtype);
  const Dims given = parse_dims("strides", strides);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has addresses only as integers
  return {{reinterpret_cast<void*>(address), type, parse_dims("shape", shape),
           strides_in_bytes ? given : detail::to_byte_strides(given, type)},
          gpu,
          true,
          nb::borrow(owner)};
}

Array from_buffer(std::string_view name, nb::handle owner, std::string_view dtype) {
  const DType type = parse_dtype(name, dtype);
  // Asking for no format lets through types that have none, such as bfloat16.
  Py_buffer buffer;
  if (PyObject_GetBuffer(owner.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  const auto rank = static_cast<std::size_t>(buffer.ndim);
  return {{buffer.buf, type, Dims(std::span(buffer.shape, rank)),
           Dims(std::span(buffer.strides, rank))},
          kOnCpu,
          buffer.readonly == 0,
          nb::borrow(owner)};
}

Array from_dlpack(std::string_view name, nb::handle capsule, bool writable) {
  using Tensor = nb::ndarray<nb::ro>;
  auto tensor = std::make_unique<Tensor>();
  // Only the writable kind of ndarray looks at DLPack's read-only flag.
  nb::ndarray<> mutable_tensor;
  writable = writable && nb::try_cast(capsule, mutable_tensor, false);
  if (writable) {
    *tensor = Tensor(mutable_tensor);
  } else if (!nb::try_cast(capsule, *tensor, false)) {
    throw TypeError(join(name, ".__dlpack__() gave no DLPack tensor that monofold can read"));
  }

  int gpu = kOnCpu;
  const int device = tensor->device_type();
  if (device == nb::device::cuda::value || device == nb::device::cuda_managed::value) {
    gpu = tensor->device_id();
  } else if (device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    throw ValueError(
        join(name, " is on DLPack device type ", device, ", neither the CPU nor CUDA"));
  }
  const DType type = parse_dtype(name, dlpack_dtype_name(tensor->dtype()));
  const OutputView view(
      const_cast<void*>(tensor->data()), type, Dims(std::span(tensor->shape_ptr(), tensor->ndim())),
      detail::to_byte_strides(Dims(std::span(tensor->stride_ptr(), tensor->ndim())), type));
  return {view, gpu, writable, nb::capsule(tensor.release(), [](void* held) noexcept {
            delete static_cast<Tensor*>(held);
          })};
}

}  // namespace monofold::python
