// Brings a caller's number to the type in which it is used.
#pragma once

#include <monofold/detail/cpu/runtime.hpp>
#include <monofold/number.hpp>

namespace monofold::detail {

inline void convert_number(const InputView& number, DType dtype, void* to) {
  // As a task, so that the program's rounding mode has no say.
  cpu::parallel_for(1, [&](int64_t /*task*/) {
    cpu::find_copy(number.dtype(), dtype)(static_cast<const char*>(number.data()), 0,
                                          static_cast<char*>(to), 0, 1);
  });
}

inline Complex<double> complex_of(const InputView& number) {
  Complex<double> value{};
  convert_number(number, DType::complex128, &value);
  return value;
}

// A floating type may round it, but not drop its imaginary part.
inline bool store_if_it_fits(const Number& number, DType dtype, void* to) {
  convert_number(number.view(), dtype, to);
  const Complex<double> value = complex_of(number.view());
  if (is_complex(dtype)) return true;
  return value.imag == 0 && (is_float(dtype) || value.real == complex_of({to, dtype, {}, {}}).real);
}

}  // namespace monofold::detail
