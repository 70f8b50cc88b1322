// An array of any Python library, as a view.
#pragma once

#include <monofold/view.hpp>

#include <nanobind/nanobind.h>

#include <string_view>

namespace monofold::python {

namespace nb = nanobind;

inline constexpr int kOnCpu = -1;

struct Array {
  OutputView view;
  int gpu;  // an ordinal, or kOnCpu
  bool writable;
  nb::object owner;  // keeps the memory alive
};

DType parse_dtype(std::string_view argument, std::string_view name);
Dims parse_dims(std::string_view argument, nb::handle integers);
nb::tuple to_tuple(const Dims& dims);

// In each, `name` is the argument's, for messages.
Array from_pointer(std::string_view name, nb::handle owner, uint64_t address,
                   std::string_view dtype, nb::handle shape, nb::handle strides,
                   bool strides_in_bytes, int gpu);
Array from_buffer(std::string_view name, nb::handle owner, std::string_view dtype);
Array from_dlpack(std::string_view name, nb::handle capsule, bool writable);

}  // namespace monofold::python
