// Takes the place of <monofold/nvcc/load.cuh>, in a program that links to the stand-in driver.
#pragma once

#include <monofold/cuda/intrinsics.cuh>
#include <monofold/plan/precompiled.hpp>

namespace monofold::detail::cuda {

template <class Kernel>
LoadedKernel load_kernel() {
  return {emulator::add_function(emulator::kDescriptorOf<Kernel>)};
}

}  // namespace monofold::detail::cuda
