// What the library keeps for each CUDA context: facts about its GPU, kernels and scratch memory.
#pragma once

#include <monofold/detail/plan/launch.hpp>

#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <unordered_map>

#include "runtime/cuda/block_cache.hpp"
#include "runtime/cuda/compilation.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/keeper.hpp"
#include "runtime/cuda/kernel_source.hpp"
#include "runtime/cuda/lender.hpp"
#include "runtime/cuda/scratch_pool.hpp"
#include "runtime/cuda/staging.hpp"

namespace monofold::detail::gpu {

enum class Progress { none, compiling, compiled };

// Never destroyed, since the driver may be gone by the time that static objects are.
class Context {
 public:
  explicit Context(const ContextId& current);

  // Compiles and loads the kernel at first use.
  LoadedKernel kernel(const KernelSource& source);
  std::optional<LoadedKernel> loaded(const KernelSource& source);

  Progress progress(const KernelSource& source);
  // On another thread, unless one has begun. Returns how often it has been wanted for this shape.
  using Shape = std::pair<int64_t, int64_t>;
  int start_compiling(const KernelSource& source, const Shape& shape);

  // Calls `take`, which gets memory from `scratch` or `blocks`. If the GPU has none left, they free
  // all that they keep for later, and it tries once more.
  template <class Take>
  auto with_room(const Take& take) {
    try {
      return take();
    } catch (const OutOfMemory&) {
      drop_finished();
      const CurrentContext current(id.handle);
      scratch.free_idle();
      blocks.free_idle();
    }
    return take();
  }

  // The same for what the driver allocates by itself, for which the lender makes room as well.
  template <class Make>
  auto with_free_room(const Make& make) {
    try {
      return with_room(make);
    } catch (const OutOfMemory&) {
      if (lender == nullptr) throw;
      const OutsideCapture outside;
      lender.load()->trim();
    }
    return make();
  }

  const ContextId id;
  const int ordinal;
  const CompileTarget target;
  const GpuFacts facts;  // of the whole GPU
  const bool overlaps_launches;
  const bool reaches_host_memory;
  ScratchPool scratch{id};
  BlockCache blocks{id};
  StagingPool staging{id};

 private:
  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  struct Pending {
    std::shared_ptr<Compilation> compilation;
    std::map<Shape, int> calls;
  };

  // Null unless it has been started, and not yet loaded.
  std::shared_ptr<Compilation> compilation_of(const KernelSource& source);

  std::shared_mutex kernels_mutex_;
  std::unordered_map<std::string, Pending, KeyHash, std::equal_to<>> pending_;
  std::unordered_map<std::string, LoadedKernel, KeyHash, std::equal_to<>> kernels_;
};

// The context that the CUDA runtime, and so every array library, uses for this GPU.
api::Context primary_context(int ordinal);

// These three are about the current context.
int current_device();
LoadedKernel load_kernel(const std::string& binary, const std::string& entry_point);
// Returns how much dynamic shared memory that is.
int allow_all_shared_memory(LoadedKernel kernel, const GpuFacts& facts);

}  // namespace monofold::detail::gpu
