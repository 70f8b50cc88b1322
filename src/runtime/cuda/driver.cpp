#include "runtime/cuda/driver.hpp"

#include <monofold/device.hpp>
#include <monofold/error.hpp>

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/message.hpp"

namespace monofold {
namespace detail::gpu {
namespace {

constexpr const char* kDriverName = "libcuda.so.1";
constexpr int kOldestCuda = 12;
// Earlier ones lack __builtin_bit_cast.
constexpr std::pair kOldestNvrtc{12, 3};

template <class Function>
void bind(void* library, const char* library_name, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) {
    throw CudaError(
        join(library_name, " has no ", name, ": monofold needs CUDA ", kOldestCuda, " or later"));
  }
}

#define MONOFOLD_BIND(name, parameters) bind(library, library_name, #name, functions.name);
#define MONOFOLD_BIND_IF_THERE(name, parameters) \
  functions.name = reinterpret_cast<decltype(functions.name)>(dlsym(library, #name));

const api::Driver& bound_driver() {
  static const api::Driver bound = [] {
    const char* library_name = kDriverName;
    void* library = dlopen(library_name, RTLD_LAZY);
    if (library == nullptr) throw CudaError(join("no CUDA driver: ", dlerror()));
    api::Driver functions{};
    MONOFOLD_DRIVER_FUNCTIONS(MONOFOLD_BIND)
    MONOFOLD_GREEN_CONTEXT_FUNCTIONS(MONOFOLD_BIND_IF_THERE)
    return functions;
  }();
  return bound;
}

// The newest NVRTC whose code the driver runs.
void* open_nvrtc() {
  if (const char* path = std::getenv("MONOFOLD_NVRTC"); path != nullptr && *path != 0) {
    void* library = dlopen(path, RTLD_LAZY);
    if (library == nullptr) throw CudaError(join("MONOFOLD_NVRTC cannot be loaded: ", dlerror()));
    return library;
  }
  const int version = driver_version();
  for (const int flags : {RTLD_LAZY | RTLD_NOLOAD, RTLD_LAZY}) {
    for (int major = version / 1000; major >= kOldestCuda; --major) {
      for (const char* folder : {"", "/usr/local/cuda/lib64/"}) {
        if (void* library = dlopen(join(folder, "libnvrtc.so.", major).c_str(), flags))
          return library;
      }
    }
  }
  throw CudaError(join(
      "NVRTC, which compiles monofold's kernels, was not found: install monofold[cuda] ",
      "or the CUDA toolkit, or set MONOFOLD_NVRTC to the path of libnvrtc.so.", version / 1000));
}

// The linker's own lock would stay taken in a forked child, so a fork waits for this one.
std::mutex listing;
[[maybe_unused]] const int kForkWaits =
    pthread_atfork([] { listing.lock(); }, [] { listing.unlock(); }, [] { listing.unlock(); });

// The driver fails in a forked child, and locks that other threads had would stay taken there.
std::atomic<bool> is_initialised = false;
std::atomic<bool> was_forked_after_use = false;
[[maybe_unused]] const int kForkIsNoted =
    pthread_atfork(nullptr, nullptr, [] { was_forked_after_use = is_initialised.load(); });
constexpr const char* kAfterFork =
    "a process that was forked after its parent had used CUDA cannot use a GPU: start it with "
    "spawn or forkserver";

// Rises whenever the process loads a library.
unsigned long long libraries_loaded() {
  const std::lock_guard lock(listing);
  unsigned long long count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* result) {
        *static_cast<unsigned long long*>(result) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

}  // namespace

const api::Driver& driver() {
  if (was_forked_after_use) throw CudaError(kAfterFork);
  static const api::Driver& initialised = []() -> const api::Driver& {
    check(bound_driver().cuInit(0), "cuInit");
    is_initialised = true;
    return bound_driver();
  }();
  return initialised;
}

int driver_version() {
  int version = 0;
  MONOFOLD_CALL(cuDriverGetVersion, &version);
  return version;
}

const api::Driver* driver_if_loaded() {
  static std::atomic<const api::Driver*> found = nullptr;
  // Looking for the driver searches the disk, so look again only after a library has been loaded.
  static std::atomic<unsigned long long> looked_at = 0;
  if (was_forked_after_use) return nullptr;
  if (found != nullptr) return found;
  const unsigned long long now = libraries_loaded();
  if (looked_at == now) return nullptr;
  looked_at = now;
  if (dlopen(kDriverName, RTLD_LAZY | RTLD_NOLOAD) == nullptr) return nullptr;
  try {
    found = &bound_driver();
  } catch (const CudaError&) {  // NOLINT(bugprone-empty-catch): an old driver must not stop the CPU
  }
  return found;
}

const api::Nvrtc& nvrtc() {
  static const api::Nvrtc bound = [] {
    const char* library_name = "NVRTC";
    void* library = open_nvrtc();
    api::Nvrtc functions{};
    MONOFOLD_NVRTC_FUNCTIONS(MONOFOLD_BIND)
    std::pair version{0, 0};
    functions.nvrtcVersion(&version.first, &version.second);
    if (version < kOldestNvrtc) {
      throw CudaError(join("monofold needs NVRTC ", kOldestNvrtc.first, ".", kOldestNvrtc.second,
                           " or later, but found ", version.first, ".", version.second,
                           ": install a newer one, and set MONOFOLD_NVRTC to its path"));
    }
    return functions;
  }();
  return bound;
}

void throw_driver_error(api::Result result, const char* function) {
  const char* cause = nullptr;
  if (bound_driver().cuGetErrorString(result, &cause) != api::kSuccess) cause = "unknown error";
  const std::string message = join(function, " failed: ", cause, " (", result, ")");
  if (result == api::kErrorOutOfMemory) throw OutOfMemory(message);
  // Another library may have been the one to use it.
  if (result == api::kErrorNotInitialized) throw CudaError(join(message, "; ", kAfterFork));
  throw CudaError(message);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the driver that gave the id has been bound
bool ContextId::is_alive() const noexcept {
  api::Id now = 0;
  return !was_forked_after_use && bound_driver().cuCtxGetId(handle, &now) == api::kSuccess &&
         now == id;
}

CurrentContext::CurrentContext(api::Context handle) {
  api::Context current = nullptr;
  MONOFOLD_CALL(cuCtxGetCurrent, &current);
  if (current == handle) return;
  MONOFOLD_CALL(cuCtxPushCurrent_v2, handle);
  pushed_ = true;
}

CurrentContext::~CurrentContext() {
  // Cannot fail where the push succeeded.
  api::Context popped = nullptr;
  if (pushed_) driver_.cuCtxPopCurrent_v2(&popped);
}

api::Address allocate(const ContextId& context, std::size_t bytes) {
  const CurrentContext current(context.handle);
  const OutsideCapture outside;
  api::Address address = 0;
  const api::Result result = driver().cuMemAlloc_v2(&address, bytes);
  if (result == api::kErrorOutOfMemory) {
    throw OutOfMemory(join("the GPU is out of memory: monofold needs ", bytes, " bytes"));
  }
  check(result, "cuMemAlloc_v2");
  return address;
}

api::Stream create_stream(const ContextId& context) {
  const CurrentContext current(context.handle);
  api::Stream stream = nullptr;
  MONOFOLD_CALL(cuStreamCreate, &stream, api::kStreamNonBlocking);
  return stream;
}

void on_end_of_graph(api::Graph graph, void* argument, void (*function)(void*)) {
  api::UserObject owner = nullptr;
  MONOFOLD_CALL(cuUserObjectCreate, &owner, argument, function, 1,
                api::kUserObjectNoDestructorSync);
  MONOFOLD_CALL(cuGraphRetainUserObject, graph, owner, 1, api::kGraphUserObjectMove);
}

}  // namespace detail::gpu

bool cuda_available() {
  try {
    int count = 0;
    MONOFOLD_CALL(cuDeviceGetCount, &count);
    if (count > 0) detail::gpu::nvrtc();
    return count > 0;
  } catch (const CudaError&) {
    return false;
  }
}

}  // namespace monofold
