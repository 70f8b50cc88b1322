#include "cuda/kernel_source.hpp"

#include <monofold/error.hpp>

#include <span>

namespace monofold::detail::gpu {

std::string Tokens::text() const {
  std::string text;
  for (const uint64_t token : std::span(tokens_, size_)) {
    if ((token & kNumber) != 0) {
      text += std::to_string(token ^ kNumber);
    } else {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the token was made from this pointer
      text += reinterpret_cast<const char*>(token);
    }
  }
  return text;
}

void Tokens::throw_too_long() {
  throw ValueError("the call has too many operators and arrays for one kernel");
}

}  // namespace monofold::detail::gpu
