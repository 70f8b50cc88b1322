// Builds error messages.
#pragma once

#include <monofold/view.hpp>

#include <cstdio>
#include <string>
#include <string_view>

namespace monofold::detail {

inline void append(std::string& text, std::string_view part) { text += part; }
inline void append(std::string& text, DType dtype) { text += name_of(dtype); }

template <std::integral T>
void append(std::string& text, T number) {
  text += std::to_string(number);
}

// As Python prints a tuple.
inline void append(std::string& text, const Dims& dims) {
  text += '(';
  for (int i = 0; i < dims.size(); ++i) {
    if (i > 0) text += ", ";
    append(text, dims[i]);
  }
  text += dims.size() == 1 ? ",)" : ")";
}

inline void append(std::string& text, std::floating_point auto number) {
  char digits[32];
  std::snprintf(digits, sizeof(digits), "%g", static_cast<double>(number));
  text += digits;
}

template <class... Parts>
std::string join(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

}  // namespace monofold::detail
