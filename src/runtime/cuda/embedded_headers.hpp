// The headers that kernels and CPU loops include, built into the library by
// cmake/embed_headers.cmake.
#pragma once

#include <span>

namespace monofold::detail::gpu {

struct EmbeddedHeaders {
  std::span<const char* const> names;
  std::span<const char* const> texts;
  const char* digest;  // of all names and texts
};

EmbeddedHeaders embedded_headers();

}  // namespace monofold::detail::gpu
