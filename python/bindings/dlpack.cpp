#include "dlpack.hpp"

#include <monofold/error.hpp>

#include <memory>
#include <span>

#include "core/message.hpp"

namespace monofold::python {
namespace {

using detail::join;

std::string dlpack_dtype_name(const nb::dlpack::dtype& dtype) {
  using Code = nb::dlpack::dtype_code;
  const int bits = dtype.bits;
  if (dtype.lanes == 1) {
    switch (static_cast<Code>(dtype.code)) {
      case Code::Bool:
        return bits == 8 ? "bool" : join("bool", bits);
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

std::optional<DType> known_dtype(const nb::dlpack::dtype& dtype) {
  static const auto kCodes = [] {
    std::array<nb::dlpack::dtype, detail::kDTypeCount> codes{};
    for (uint8_t code = 0; code <= static_cast<uint8_t>(nb::dlpack::dtype_code::Bool); ++code) {
      for (std::size_t i = 0; i < codes.size(); ++i) {
        const auto type = static_cast<DType>(i);
        const nb::dlpack::dtype candidate{code, static_cast<uint8_t>(8 * size_of(type)), 1};
        if (dlpack_dtype_name(candidate) == name_of(type)) codes[i] = candidate;
      }
    }
    return codes;
  }();
  const auto* found = std::ranges::find(kCodes, dtype);
  if (found == kCodes.end()) return std::nullopt;
  return static_cast<DType>(found - kCodes.begin());
}

ExchangeApi::ExchangeApi(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return;
  const auto* table = static_cast<const Table*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  if (table->major_version == 1) table_ = *table;
}

std::optional<nb::dlpack::dltensor> ExchangeApi::describe(nb::handle array) const {
  if (table_.describe == nullptr) return std::nullopt;
  if (nb::dlpack::dltensor tensor; table_.describe(array.ptr(), &tensor) == 0) return tensor;
  PyErr_Clear();
  return std::nullopt;
}

std::optional<uint64_t> ExchangeApi::current_stream(int gpu) const {
  if (table_.current_stream == nullptr) return std::nullopt;
  void* stream = nullptr;
  if (table_.current_stream(nb::device::cuda::value, gpu, &stream) != 0) throw nb::python_error();
  return reinterpret_cast<uint64_t>(stream);
}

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

  const std::optional<DType> known = known_dtype(tensor->dtype());
  const DType type = known ? *known : dtype_named(name, dlpack_dtype_name(tensor->dtype()));
  const OutputView view(
      const_cast<void*>(tensor->data()), type, Dims(std::span(tensor->shape_ptr(), tensor->ndim())),
      detail::to_byte_strides(Dims(std::span(tensor->stride_ptr(), tensor->ndim())), type));
  return {view, writable, nb::capsule(tensor.release(), [](void* held) noexcept {
            delete static_cast<Tensor*>(held);
          })};
}

}  // namespace monofold::python
