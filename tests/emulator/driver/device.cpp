// The one device and its one context.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "driver/entry.hpp"
#include "machine/buffer.hpp"

struct CUctx_st {};

namespace monofold::emulator {
namespace {

std::atomic<bool> is_initialized = false;

// A reset gives the context a new one.
Id context_id = 1;

// With one context, a thread's stack of them is only a depth.
thread_local int context_depth = 0;

void require_device(int device) { require(device == 0, Code::kInvalidDevice); }
void require_primary(Context context) {
  require(context == primary_context(), Code::kInvalidContext, "not a context");
}

int device_attribute(int attribute) {
  switch (attribute) {
    case kDeviceMultiprocessorCount:
      return multiprocessor_count();
    case kDeviceComputeMajor:
      return compute_capability() / 10;
    case kDeviceComputeMinor:
      return compute_capability() % 10;
    case kDeviceBlockSharedBytes:
      return block_shared_bytes();
    case kDevicePageableMemoryAccess:
      return 0;
    default:
      throw Error{Code::kNotSupported, "attribute " + std::to_string(attribute) + " is unknown"};
  }
}

const char* error_text(Code code) {
  switch (code) {
    case Code::kInvalidValue:
      return "invalid argument";
    case Code::kOutOfMemory:
      return "out of memory";
    case Code::kNotInitialized:
      return "initialization error";
    case Code::kInvalidDevice:
      return "invalid device ordinal";
    case Code::kInvalidImage:
      return "device kernel image is invalid";
    case Code::kInvalidContext:
      return "invalid device context";
    case Code::kInvalidHandle:
      return "invalid resource handle";
    case Code::kIllegalState:
      return "the operation cannot be performed in the present state";
    case Code::kNotFound:
      return "named symbol not found";
    case Code::kIllegalAddress:
      return "an illegal memory access was encountered";
    case Code::kLaunchOutOfResources:
      return "too many resources requested for launch";
    case Code::kLaunchTimeout:
      return "the launch timed out and was terminated";
    case Code::kMisalignedAddress:
      return "misaligned address";
    case Code::kLaunchFailed:
      return "unspecified launch failure";
    case Code::kNotSupported:
      return "operation not supported";
    case Code::kCaptureUnsupported:
      return "operation not permitted when stream is capturing";
    case Code::kCaptureInvalidated:
      return "a previous error invalidated the capture";
    case Code::kCaptureMerge:
      return "operation would merge separate capture sequences";
    case Code::kCaptureUnmatched:
      return "capture was not ended in the same stream as it began";
    case Code::kCaptureUnjoined:
      return "capturing stream has unjoined work";
    case Code::kCaptureIsolation:
      return "dependency created on uncaptured work in another stream";
    case Code::kCaptureImplicit:
      return "the legacy stream would depend on a capturing stream";
    case Code::kCapturedEvent:
      return "the event was last recorded in a capturing stream";
    case Code::kCaptureWrongThread:
      return "capture was not ended in the thread that began it";
    case Code::kInvalidClusterSize:
      return "invalid cluster size";
  }
  return nullptr;
}

}  // namespace

void require_initialized() { require(is_initialized, Code::kNotInitialized); }
void require_context() { require(context_depth > 0, Code::kInvalidContext); }
Context primary_context() { return &global<CUctx_st>(); }

long setting(const char* variable, long fallback) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return fallback;
  char* end = nullptr;
  const long value = std::strtol(text, &end, 10);
  if (*end != '\0' || value < 0) {
    throw Error{Code::kInvalidValue, variable + std::string(" must be a whole number")};
  }
  return value;
}

int multiprocessor_count() {
  return static_cast<int>(setting("MONOFOLD_EMULATOR_MULTIPROCESSORS", 4));
}
int block_shared_bytes() { return (compute_capability() == 90 ? 227 : 64) << 10; }
std::size_t memory_bytes() {
  return static_cast<std::size_t>(setting("MONOFOLD_EMULATOR_MEMORY_MIB", 8192)) << 20U;
}

int compute_capability() { return static_cast<int>(setting("MONOFOLD_EMULATOR_ARCH", 90)); }

extern "C" {

Result cuInit(unsigned flags) {
  is_initialized = true;
  return enter(__func__, [&] {
    require(flags == 0, Code::kInvalidValue);
    is_initialized = sanitizer_is_loaded();
    require(is_initialized, Code::kNotInitialized,
            "the address sanitizer is not loaded; start the program with tests/emulator/run");
  });
}

Result cuDriverGetVersion(int* version) {
  *version = 13000;
  return kSuccess;
}

Result cuGetErrorString(Result result, const char** text) {
  *text = result == kSuccess ? "no error" : error_text(static_cast<Code>(result));
  return *text != nullptr ? kSuccess : kErrorInvalidValue;
}

Result cuDeviceGetCount(int* count) {
  return enter(__func__, [&] { *count = 1; });
}

Result cuDeviceGet(int* device, int ordinal) {
  return enter(__func__, [&] {
    require_device(ordinal);
    *device = ordinal;
  });
}

Result cuDeviceGetName(char* name, int size, int device) {
  return enter(__func__, [&] {
    require_device(device);
    std::snprintf(name, static_cast<std::size_t>(size), "Emulated GPU");
  });
}

Result cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  return enter(__func__, [&] {
    require_device(device);
    *bytes = memory_bytes();
  });
}

Result cuDeviceGetAttribute(int* value, int attribute, int device) {
  return enter(__func__, [&] {
    require_device(device);
    *value = device_attribute(attribute);
  });
}

Result cuDevicePrimaryCtxRetain(Context* context, int device) {
  return enter(__func__, [&] {
    require_device(device);
    *context = primary_context();
  });
}

Result cuDevicePrimaryCtxReset_v2(int device) {
  return enter(__func__, [&] {
    require_device(device);
    ++context_id;
    drop_all_memory();
    drop_all_streams_and_events();
  });
}

Result cuCtxGetCurrent(Context* context) {
  return enter(__func__, [&] { *context = context_depth > 0 ? primary_context() : nullptr; });
}

Result cuCtxGetDevice(int* device) {
  return enter(__func__, [&] {
    require_context();
    *device = 0;
  });
}

Result cuCtxGetId(Context context, Id* id) {
  return enter(__func__, [&] {
    context == nullptr ? require_context() : require_primary(context);
    *id = context_id;
  });
}

Result cuCtxSetCurrent(Context context) {
  return enter(__func__, [&] {
    if (context != nullptr) require_primary(context);
    if (context_depth > 0) --context_depth;
    if (context != nullptr) ++context_depth;
  });
}

Result cuCtxPushCurrent_v2(Context context) {
  return enter(__func__, [&] {
    require_primary(context);
    ++context_depth;
  });
}

Result cuCtxPopCurrent_v2(Context* context) {
  return enter(__func__, [&] {
    require_context();
    --context_depth;
    if (context != nullptr) *context = primary_context();
  });
}

}  // extern "C"
}  // namespace monofold::emulator
