#include <monofold/error.hpp>

#include <nanobind/ndarray.h>

#include <memory>
#include <span>

#include "library.hpp"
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

Array from_dlpack(std::string_view name, nb::handle capsule) {
  using Tensor = nb::ndarray<nb::ro>;
  auto tensor = std::make_unique<Tensor>();
  // Only the writable kind of ndarray looks at DLPack's read-only flag.
  nb::ndarray<> writable_tensor;
  const bool writable = nb::try_cast(capsule, writable_tensor, false);
  if (writable) {
    *tensor = Tensor(writable_tensor);
  } else if (!nb::try_cast(capsule, *tensor, false)) {
    throw TypeError(join(name, ".__dlpack__() gave no DLPack tensor that monofold can read"));
  }

  const DType type = dtype_named(name, dlpack_dtype_name(tensor->dtype()));
  const OutputView view(
      const_cast<void*>(tensor->data()), type, Dims(std::span(tensor->shape_ptr(), tensor->ndim())),
      detail::to_byte_strides(Dims(std::span(tensor->stride_ptr(), tensor->ndim())), type));
  return {view, writable, nb::capsule(tensor.release(), [](void* held) noexcept {
            delete static_cast<Tensor*>(held);
          })};
}

}  // namespace monofold::python
