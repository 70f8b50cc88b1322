// Takes the place of <monofold/detail/nvcc/load.cuh>, in a program that links to the stand-in
// driver.
#pragma once

#include <monofold/detail/device/intrinsics.cuh>
#include <monofold/detail/plan/precompiled.hpp>

namespace monofold::detail::cuda {

template <class Kernel>
LoadedKernel load_kernel() {
  return {emulator::add_function(emulator::kDescriptorOf<Kernel>)};
}

}  // namespace monofold::detail::cuda
