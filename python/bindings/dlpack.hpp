// Arrays as DLPack describes them.
#pragma once

#include <nanobind/ndarray.h>

#include "library.hpp"

namespace monofold::python {

Array from_dlpack(std::string_view name, nb::handle capsule);

std::optional<DType> known_dtype(const nb::dlpack::dtype& dtype);

// A library's C functions, which describe an array without running any Python.
class ExchangeApi {
 public:
  explicit ExchangeApi(nb::handle type);

  // Nothing if the type has no such functions, or they refuse the array. The shape and strides are
  // the array's own, and valid until Python runs again.
  std::optional<nb::dlpack::dltensor> describe(nb::handle array) const;

  // Nothing if the type has no such functions.
  std::optional<uint64_t> current_stream(int gpu) const;

 private:
  // The start of DLPackExchangeAPI.
  struct Table {
    uint32_t major_version;
    uint32_t minor_version;
    const void* unused[4];
    int (*describe)(void* array, nb::dlpack::dltensor* out);
    int (*current_stream)(int32_t device_type, int32_t device, void** out);
  };

  Table table_{};
};

}  // namespace monofold::python
