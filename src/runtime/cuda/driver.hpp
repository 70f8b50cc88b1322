// The CUDA driver, loaded at first use so that the library also runs where there is none.
#pragma once

#include "runtime/cuda/driver_api.hpp"

namespace monofold::detail::api {

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a name and a parameter list
#define MONOFOLD_FUNCTION_POINTER(name, parameters) Result(*name) parameters;
struct Driver {
  MONOFOLD_DRIVER_FUNCTIONS(MONOFOLD_FUNCTION_POINTER)
  MONOFOLD_GREEN_CONTEXT_FUNCTIONS(MONOFOLD_FUNCTION_POINTER)
};
struct Nvrtc {
  MONOFOLD_NVRTC_FUNCTIONS(MONOFOLD_FUNCTION_POINTER)
};
#undef MONOFOLD_FUNCTION_POINTER

}  // namespace monofold::detail::api

namespace monofold::detail::gpu {

// These throw CudaError if the library cannot be loaded, and try again on the next call.
const api::Driver& driver();
const api::Nvrtc& nvrtc();

// 12030 for CUDA 12.3.
int driver_version();

// The driver, not initialised by this call, if the process has already loaded it; or else null.
const api::Driver* driver_if_loaded();

[[noreturn]] void throw_driver_error(api::Result result, const char* function);

inline void check(api::Result result, const char* function) {
  if (result != api::kSuccess) throw_driver_error(result, function);
}

// Calls a driver function, and throws if it fails. Its results may then hold anything, so one that
// outlives the call must go through a local variable.
#define MONOFOLD_CALL(function, ...) \
  ::monofold::detail::gpu::check(::monofold::detail::gpu::driver().function(__VA_ARGS__), #function)

inline api::Address to_address(const void* pointer) {
  return reinterpret_cast<api::Address>(pointer);
}
// NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers
inline void* to_pointer(api::Address address) { return reinterpret_cast<void*>(address); }

// A handle comes back after its context is destroyed or reset, and an id does not.
struct ContextId {
  api::Context handle = nullptr;
  api::Id id = 0;

  // If not, whatever was made in it is gone, and others may have the same handles and addresses.
  bool is_alive() const noexcept;
};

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

// Device memory, even during a capture.
api::Address allocate(const ContextId& context, std::size_t bytes);

// One that does not wait for the default stream.
api::Stream create_stream(const ContextId& context);

// The driver calls the function once the graph and its executables are gone and their launches are
// over. It does so on a thread of its own, where none of its functions may be called.
void on_end_of_graph(api::Graph graph, void* argument, void (*function)(void*));

// While any thread captures a graph, the driver refuses calls such as cuMemAlloc, in case they were
// meant to be captured. Within this scope it takes them.
class OutsideCapture {
 public:
  OutsideCapture() { MONOFOLD_CALL(cuThreadExchangeStreamCaptureMode, &mode_); }
  // Cannot fail where the first exchange succeeded.
  ~OutsideCapture() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;

 private:
  const api::Driver& driver_ = driver();
  int mode_ = api::kCaptureModeRelaxed;
};

}  // namespace monofold::detail::gpu
