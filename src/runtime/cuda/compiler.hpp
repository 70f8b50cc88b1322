// Compiles a kernel's source with NVRTC.
#pragma once

#include <monofold/error.hpp>

#include <string>

namespace monofold::detail::gpu {

struct CompileTarget {
  int architecture;  // 90 for compute capability 9.0
  bool portable;     // use the code for the oldest GPUs, whatever this one has
};

class CompileFailure : public CudaError {
 public:
  CompileFailure(const std::string& log, const std::string& source)
      : CudaError("NVRTC could not compile a kernel:\n" + log + "\n" + source) {}
};

struct NvrtcVersion {
  int major = 0;
  int minor = 0;
};

NvrtcVersion nvrtc_version();

// The newest architecture that NVRTC knows, of those that a GPU with the wanted one runs.
int nearest_architecture(int wanted);

// Returns a cubin, or PTX for a GPU that is newer than NVRTC.
std::string compile(const std::string& source, const CompileTarget& target);

// The same, through the disk cache, where it has this key.
std::string cache_key(const std::string& source, const CompileTarget& target);
std::string compile_cached(const std::string& source, const CompileTarget& target);

}  // namespace monofold::detail::gpu
