// Python values as C++ ones, and back. `argument` is the name that an error gives.
#pragma once

#include <monofold/device.hpp>
#include <monofold/number.hpp>

#include <optional>
#include <string_view>

#include "hooks.hpp"

namespace monofold::python {

DType dtype_named(std::string_view argument, std::string_view name);

// Takes any library's spelling of a type.
DType parse_dtype(std::string_view argument, nb::handle dtype);

// Takes an integer or a tuple of them.
Dims parse_dims(std::string_view argument, nb::handle integers);

int64_t parse_integer(std::string_view argument, nb::handle value);

// Takes a number of Python or NumPy.
Number parse_number(std::string_view argument, nb::handle value);

nb::tuple to_tuple(const Dims& dims);

inline bool is_tuple(nb::handle value) { return PyTuple_Check(value.ptr()) != 0; }
inline nb::handle item(nb::handle tuple, std::size_t i) { return PyTuple_GET_ITEM(tuple.ptr(), i); }

uint64_t parse_stream(nb::handle stream);

// NOLINTNEXTLINE(performance-no-int-to-ptr): Python has handles only as integers
inline Stream to_stream(uint64_t handle) { return reinterpret_cast<Stream>(handle); }

// An interned string that is never freed, and so can be used while the interpreter shuts down.
inline nb::handle interned(const char* text) { return PyUnicode_InternFromString(text); }

}  // namespace monofold::python
