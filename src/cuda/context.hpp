// What the library keeps for each CUDA context: facts about its GPU, kernels and scratch memory.
#pragma once

#include <monofold/plan/launch.hpp>

#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>

#include "cuda/block_cache.hpp"
#include "cuda/compiler.hpp"
#include "cuda/driver.hpp"
#include "cuda/kernel_source.hpp"
#include "cuda/scratch_pool.hpp"
#include "cuda/staging.hpp"

namespace monofold::detail::gpu {

// Never destroyed, since the driver may be gone by the time that static objects are.
class Context {
 public:
  // `handle` is current.
  static Context& of(api::Context handle);

  // The context is current. Compiles and loads the kernel at first use.
  LoadedKernel kernel(const KernelSource& source);

  // Calls `take`, which gets memory from `scratch` or `blocks`. If the GPU has none left, they free
  // all that they keep for later, and it tries once more.
  template <class Take>
  auto with_room(const Take& take) {
    try {
      return take();
    } catch (const OutOfMemory&) {
      scratch.free_idle();
      blocks.free_idle();
    }
    return take();
  }

  const api::Context handle;
  const int ordinal;
  const CompileTarget target;
  const GpuFacts facts;
  const bool overlaps_launches;
  const bool reaches_host_memory;
  ScratchPool scratch;
  BlockCache blocks;
  StagingPool staging;

 private:
  explicit Context(api::Context current);

  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::shared_mutex kernels_mutex_;
  std::unordered_map<std::string, LoadedKernel, KeyHash, std::equal_to<>> kernels_;
};

// The context that the CUDA runtime, and so every array library, uses for this GPU.
api::Context primary_context(int ordinal);

// Makes a context current for a scope.
class CurrentContext {
 public:
  explicit CurrentContext(api::Context handle);
  ~CurrentContext();
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;

 private:
  const api::Driver& driver_ = driver();
  bool pushed_ = false;
};

}  // namespace monofold::detail::gpu
