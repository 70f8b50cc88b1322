// The few lines of source that instantiate one kernel. They are also its key in every cache.
#pragma once

#include <monofold/plan/problem.hpp>

#include <string>
#include <string_view>

#include "message.hpp"

namespace monofold::detail::gpu {

inline constexpr std::string_view kEntryPrefix = "monofold_";

struct OperatorSource {
  std::string_view definition;
  std::string type;
};

inline const char* spelling(DType dtype) { return facts(dtype).spelling; }

inline OperatorSource builtin_source(const char* name, DType elements) {
  return {"#include <monofold/ops/all.hpp>",
          join("ops::", name, "::Operator<", spelling(elements), ">")};
}

struct KernelSource {
  // The kernel is the type Name<arguments...> from monofold/cuda/`stem`.cuh.
  template <class First, class... Rest>
  KernelSource(std::string_view stem, std::string_view definitions, std::string_view name,
               const First& first, const Rest&... rest)
      : file(stem) {
    constexpr std::size_t kUsualLength = 512;
    text.reserve(kUsualLength);
    append_all(text, "#include <monofold/cuda/", file, ".cuh>\n", definitions,
               "\nnamespace monofold::detail::cuda {\nusing Kernel = ", name, "<", first);
    (append_all(text, ", ", rest), ...);
    append_all(text, ">;\nMONOFOLD_KERNEL(", kEntryPrefix, file, ", Kernel)\n}\n");
  }

  std::string entry_point() const { return join(kEntryPrefix, file); }

  std::string_view file;
  std::string text;
};

}  // namespace monofold::detail::gpu
