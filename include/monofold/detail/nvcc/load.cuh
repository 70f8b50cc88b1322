// Makes a kernel type into a function that the driver can launch. The tests replace this header, as
// they do device/intrinsics.cuh.
#pragma once

#include <monofold/detail/device/intrinsics.cuh>
#include <monofold/detail/plan/precompiled.hpp>
#include <monofold/error.hpp>

#include <string>

namespace monofold::detail::cuda {

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kMaxThreads, Kernel::kMinBlocks)
    run_kernel(const __grid_constant__ typename Kernel::Arguments arguments) {
  follow_previous_kernel<Kernel>(arguments);
  Kernel::run(arguments);
}

inline LoadedKernel load_kernel(const void* symbol) {
  cudaFunction_t function = nullptr;
  cudaFuncAttributes attributes{};
  cudaError_t result = cudaFuncGetAttributes(&attributes, symbol);
  if (result == cudaSuccess) result = cudaGetFuncBySymbol(&function, symbol);
  if (result != cudaSuccess) {
    cudaGetLastError();
    throw CudaError(std::string("the operator's kernel cannot be loaded: ") +
                    cudaGetErrorString(result));
  }
#ifdef MONOFOLD_PORTABLE_KERNELS
  return {function, false};
#else
  return {function, attributes.ptxVersion >= 90};
#endif
}

template <class Kernel>
LoadedKernel load_kernel() {
  return load_kernel(reinterpret_cast<const void*>(&run_kernel<Kernel>));
}

}  // namespace monofold::detail::cuda
