// One number of any element type, in host memory.
#pragma once

#include <monofold/view.hpp>

#include <cstring>

namespace monofold {

class Number {
 public:
  template <class T>
    requires std::is_arithmetic_v<T> || detail::ComplexOf<T, float> ||
             detail::ComplexOf<T, double> || detail::kIsComplex<T>
  Number(T number) : dtype_(dtype_of<T>) {
    std::memcpy(bytes_, &number, sizeof(number));
  }

  DType dtype() const { return dtype_; }
  const void* data() const { return bytes_; }
  // It has no axes, and points into this object.
  InputView view() const { return {bytes_, dtype_, {}, {}}; }

 private:
  DType dtype_;
  alignas(16) char bytes_[16]{};
};

}  // namespace monofold
