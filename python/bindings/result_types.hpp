// The types of the results that a call allocates.
#pragma once

#include "call.hpp"
#include "core/builtins.hpp"

namespace monofold::python {

inline std::optional<DType> parse_chosen(nb::handle dtype) {
  return dtype.is_none() ? std::nullopt : std::optional(parse_dtype("dtype", dtype));
}

inline DType softmax_type(DType elements, nb::handle dtype) {
  return parse_chosen(dtype).value_or(is_float(elements) ? elements : DType::float64);
}

inline DType result_type(const Library& library, const detail::Builtin& builtin, int output,
                         DType elements, std::optional<DType> chosen) {
  const DType dtype = builtin.result_type(output, elements, chosen);
  const bool is_unsigned_sum = builtin.takes_dtype && !chosen && dtype == DType::uint64 &&
                               builtin.result_type(output, DType::uint8, chosen) == dtype;
  return is_unsigned_sum ? library.unsigned_sum() : dtype;
}

}  // namespace monofold::python
