// Compiles a kernel's source with NVRTC.
#pragma once

#include <string>

namespace monofold::detail::gpu {

struct CompileTarget {
  int architecture;  // 90 for compute capability 9.0
  bool portable;     // use the code for the oldest GPUs, whatever this one has
};

// Returns a cubin, or PTX for a GPU that is newer than NVRTC.
std::string compile(const std::string& source, const CompileTarget& target);

// The same, through the disk cache.
std::string compile_cached(const std::string& source, const CompileTarget& target);

}  // namespace monofold::detail::gpu
