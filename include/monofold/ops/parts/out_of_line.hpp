// A kernel has dozens of combines. With a long one inlined in each place, it can take a minute to
// compile, and a call costs so long a combine little.
#pragma once

#include <monofold/core/config.hpp>

namespace monofold::detail {

template <auto Function, class... Arguments>
MONOFOLD_NO_INLINE auto out_of_line(Arguments... arguments) {
  return Function(arguments...);
}

#ifdef __CUDA_ARCH__
inline constexpr bool kCompilesKernel = true;
#else
inline constexpr bool kCompilesKernel = false;
#endif

template <bool IsLong, auto Function, class... Arguments>
MONOFOLD_INLINE auto out_of_line_if(const Arguments&... arguments) {
  if constexpr (IsLong && kCompilesKernel) {
    return out_of_line<Function>(arguments...);
  } else {
    return Function(arguments...);
  }
}

}  // namespace monofold::detail
