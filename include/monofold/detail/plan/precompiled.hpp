// The kernels that nvcc has compiled for an operator.
#pragma once

#include <array>
#include <span>

struct CUfunc_st;

namespace monofold::detail {

struct LoadedKernel {
  CUfunc_st* function;
  // Whether it waits for the stream's previous kernel by itself, if the GPU lets launches overlap.
  bool follows_previous = true;
};

// Whether the job is a TileJob, the Access of each input, and then the template's other arguments.
using KernelNumbers = std::array<int, 16>;

struct PrecompiledKernel {
  const char* family;  // its header, as KernelSource has it
  KernelNumbers numbers;
  // Into the current context.
  LoadedKernel (*load)();
};

struct PrecompiledKernels {
  std::span<const PrecompiledKernel> all;
};

}  // namespace monofold::detail
