#include "runtime/cuda/context.hpp"

#include <monofold/error.hpp>

#include <cstdlib>
#include <map>

#include "core/message.hpp"
#include "runtime/cuda/disk_cache.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr int kOldestArchitecture = 75;
constexpr int kFirstWithClusters = 90;
constexpr int kFirstToCaptureOverlap = 12030;

int attribute(int which) {
  int value = 0;
  MONOFOLD_CALL(cuDeviceGetAttribute, &value, which, current_device());
  return value;
}

CompileTarget current_target() {
  const int architecture =
      10 * attribute(api::kDeviceComputeMajor) + attribute(api::kDeviceComputeMinor);
  if (architecture < kOldestArchitecture) {
    throw CudaError(join("monofold needs sm_", kOldestArchitecture,
                         " or later, but this GPU is sm_", architecture));
  }
  const char* portable = std::getenv("MONOFOLD_PORTABLE_KERNELS");
  return {architecture, portable != nullptr && std::string_view(portable) == "1"};
}

}  // namespace

Context::Context(const ContextId& current)
    : id(current),
      ordinal(current_device()),
      target(current_target()),
      facts{attribute(api::kDeviceMultiprocessorCount),
            target.architecture >= kFirstWithClusters && !target.portable,
            attribute(api::kDeviceBlockSharedBytes)},
      overlaps_launches(facts.has_clusters && driver_version() >= kFirstToCaptureOverlap),
      reaches_host_memory(attribute(api::kDevicePageableMemoryAccess) != 0) {}

std::optional<LoadedKernel> Context::loaded(const KernelSource& source) {
  const std::shared_lock lock(kernels_mutex_);
  const auto found = kernels_.find(source.tokens.key());
  return found != kernels_.end() ? std::optional(found->second) : std::nullopt;
}

std::shared_ptr<Compilation> Context::compilation_of(const KernelSource& source) {
  const std::shared_lock lock(kernels_mutex_);
  const auto found = pending_.find(source.tokens.key());
  return found != pending_.end() ? found->second.compilation : nullptr;
}

Progress Context::progress(const KernelSource& source) {
  if (const auto compilation = compilation_of(source)) {
    return compilation->has_ended() ? Progress::compiled : Progress::compiling;
  }
  const bool exists = loaded(source) || load_from_cache(cache_key(source.tokens.text(), target));
  return exists ? Progress::compiled : Progress::none;
}

int Context::start_compiling(const KernelSource& source, const Shape& shape) {
  const std::lock_guard lock(kernels_mutex_);
  Pending& pending = pending_[std::string(source.tokens.key())];
  if (!pending.compilation) pending.compilation = Compilation::start(source.tokens.text(), target);
  return ++pending.calls[shape];
}

LoadedKernel Context::kernel(const KernelSource& source) {
  if (const auto found = loaded(source)) return *found;
  const std::string_view key = source.tokens.key();
  // Compiling is slow, so other threads' launches must not wait for it.
  const PrecompiledKernel* precompiled = source.precompiled();
  const auto started = compilation_of(source);
  const std::string binary = precompiled != nullptr ? ""
                             : started              ? started->binary()
                                                    : compile_cached(source.tokens.text(), target);

  return with_free_room([&] {
    const std::lock_guard lock(kernels_mutex_);
    if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
    const CurrentContext current(id.handle);
    const OutsideCapture outside;
    const LoadedKernel kernel =
        precompiled != nullptr ? precompiled->load() : load_kernel(binary, source.entry_point());
    allow_all_shared_memory(kernel, facts);
    pending_.erase(std::string(key));
    return kernels_[std::string(key)] = kernel;
  });
}

api::Context primary_context(int ordinal) {
  driver();  // which throws in a forked child, where the lock may be taken for ever
  static std::mutex mutex;
  static auto& retained = *new std::map<int, api::Context>;
  const std::lock_guard lock(mutex);
  if (const auto found = retained.find(ordinal); found != retained.end()) return found->second;

  int count = 0;
  MONOFOLD_CALL(cuDeviceGetCount, &count);
  if (ordinal >= count)
    throw ValueError(join("there is no GPU ", ordinal, ": this process sees ", count));
  int device = 0;
  api::Context handle = nullptr;
  MONOFOLD_CALL(cuDeviceGet, &device, ordinal);
  MONOFOLD_CALL(cuDevicePrimaryCtxRetain, &handle, device);
  return retained[ordinal] = handle;
}

int current_device() {
  int device = 0;
  MONOFOLD_CALL(cuCtxGetDevice, &device);
  return device;
}

LoadedKernel load_kernel(const std::string& binary, const std::string& entry_point) {
  api::Module module = nullptr;
  api::Function function = nullptr;
  MONOFOLD_CALL(cuModuleLoadData, &module, binary.c_str());
  MONOFOLD_CALL(cuModuleGetFunction, &function, module, entry_point.c_str());
  return {function};
}

int allow_all_shared_memory(LoadedKernel kernel, const GpuFacts& facts) {
  int static_bytes = 0;
  MONOFOLD_CALL(cuFuncGetAttribute, &static_bytes, api::kFunctionStaticSharedBytes,
                kernel.function);
  const int bytes = facts.block_shared_bytes - static_bytes;
  MONOFOLD_CALL(cuFuncSetAttribute, kernel.function, api::kFunctionMaxDynamicSharedBytes, bytes);
  return bytes;
}

}  // namespace monofold::detail::gpu
