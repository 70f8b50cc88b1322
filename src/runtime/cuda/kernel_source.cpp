#include "runtime/cuda/kernel_source.hpp"

#include <monofold/error.hpp>

#include <span>

namespace monofold::detail::gpu {

std::string Tokens::text() const {
  std::string text;
  for (const uint64_t token : std::span(tokens_, size_)) {
    if ((token & kUnspelled) != 0) continue;
    if ((token & kNumber) != 0) {
      text += std::to_string(token ^ kNumber);
    } else {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the token was made from this pointer
      text += reinterpret_cast<const char*>(token);
    }
  }
  return text;
}

const PrecompiledKernels* Tokens::precompiled() const {
  for (const uint64_t token : std::span(tokens_, size_)) {
    if ((token & (kNumber | kUnspelled)) != kUnspelled) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the token was made from this pointer
    return reinterpret_cast<const PrecompiledKernels*>(token ^ kUnspelled);
  }
  return nullptr;
}

KernelNumbers Tokens::numbers() const {
  KernelNumbers numbers{};
  std::size_t count = 0;
  for (const uint64_t token : std::span(tokens_, size_)) {
    if ((token & kNumber) != 0) numbers.at(count++) = static_cast<int>(token);
  }
  return numbers;
}

const PrecompiledKernel* KernelSource::precompiled() const {
  const PrecompiledKernels* kernels = tokens.precompiled();
  if (kernels == nullptr) return nullptr;
  const KernelNumbers wanted = tokens.numbers();
  for (const PrecompiledKernel& kernel : kernels->all) {
    if (kernel.numbers == wanted && std::string_view(kernel.family) == file) return &kernel;
  }
  throw Error("the plan needs a kernel that nvcc has not compiled:\n" + tokens.text());
}

void Tokens::throw_too_long() {
  throw ValueError("the call has too many operators and arrays for one kernel");
}

}  // namespace monofold::detail::gpu
