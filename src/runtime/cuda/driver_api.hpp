// The part of the CUDA driver's and NVRTC's C interfaces that monofold calls, declared here so that
// building needs no CUDA toolkit. A test compares these with the toolkit's headers.
#pragma once

#include <cstddef>
#include <cstdint>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgreenCtx_st;
struct CUmod_st;
struct CUstream_st;
struct CUuserObject_st;

namespace monofold::detail::api {

using Result = int;
using Address = unsigned long long;
using Id = unsigned long long;
using Context = CUctx_st*;
using Event = CUevent_st*;
using Function = CUfunc_st*;
using Graph = CUgraph_st*;
using GreenContext = CUgreenCtx_st*;
using Module = CUmod_st*;
using Stream = CUstream_st*;
using UserObject = CUuserObject_st*;
using Program = struct NvrtcProgram*;

inline constexpr Result kSuccess = 0;
inline constexpr Result kErrorInvalidValue = 1;
inline constexpr Result kErrorOutOfMemory = 2;
inline constexpr Result kErrorNotInitialized = 3;
inline constexpr Result kErrorNotReady = 600;

inline constexpr int kDeviceMultiprocessorCount = 16;
inline constexpr int kDeviceComputeMajor = 75;
inline constexpr int kDeviceComputeMinor = 76;
inline constexpr int kDevicePageableMemoryAccess = 88;
inline constexpr int kDeviceBlockSharedBytes = 97;

inline constexpr int kFunctionStaticSharedBytes = 1;
inline constexpr int kFunctionMaxDynamicSharedBytes = 8;

inline constexpr int kPointerMemoryType = 2;
inline constexpr int kPointerIsManaged = 8;
inline constexpr int kPointerDeviceOrdinal = 9;
inline constexpr int kPointerRangeStart = 11;
inline constexpr int kPointerRangeSize = 12;
inline constexpr unsigned kMemoryTypeHost = 1;
inline constexpr unsigned kMemoryTypeDevice = 2;

inline constexpr int kLaunchClusterDimension = 4;
inline constexpr int kLaunchOverlapPrevious = 6;
inline constexpr int kCaptureModeRelaxed = 2;
inline constexpr int kCaptureStatusNone = 0;
inline constexpr int kCaptureStatusActive = 1;
inline constexpr unsigned kStreamNonBlocking = 1;
// The last of the handles that name a default stream: null, legacy and per-thread.
inline constexpr std::uintptr_t kPerThreadStream = 2;
inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr unsigned kUserObjectNoDestructorSync = 1;
inline constexpr unsigned kGraphUserObjectMove = 1;
inline constexpr int kResourceMultiprocessors = 1;

struct LaunchAttribute {
  int id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct Resource {
  int type;
  unsigned char reserved[92];
  unsigned multiprocessors;
  unsigned char rest[44];
};

}  // namespace monofold::detail::api

// X(exported symbol, parameters). Every function returns a Result.
#define MONOFOLD_DRIVER_FUNCTIONS(X)                                                    \
  X(cuInit, (unsigned))                                                                 \
  X(cuDriverGetVersion, (int*))                                                         \
  X(cuGetErrorString, (Result, const char**))                                           \
  X(cuDeviceGetCount, (int*))                                                           \
  X(cuDeviceGet, (int*, int))                                                           \
  X(cuDeviceGetName, (char*, int, int))                                                 \
  X(cuDeviceTotalMem_v2, (std::size_t*, int))                                           \
  X(cuDeviceGetAttribute, (int*, int, int))                                             \
  X(cuDevicePrimaryCtxRetain, (Context*, int))                                          \
  X(cuCtxGetCurrent, (Context*))                                                        \
  X(cuCtxGetDevice, (int*))                                                             \
  X(cuCtxGetId, (Context, Id*))                                                         \
  X(cuCtxPushCurrent_v2, (Context))                                                     \
  X(cuCtxPopCurrent_v2, (Context*))                                                     \
  X(cuPointerGetAttributes, (unsigned, int*, void**, Address))                          \
  X(cuMemAlloc_v2, (Address*, std::size_t))                                             \
  X(cuMemFree_v2, (Address))                                                            \
  X(cuMemsetD8Async, (Address, unsigned char, std::size_t, Stream))                     \
  X(cuMemcpyAsync, (Address, Address, std::size_t, Stream))                             \
  X(cuMemHostAlloc, (void**, std::size_t, unsigned))                                    \
  X(cuMemFreeHost, (void*))                                                             \
  X(cuStreamCreate, (Stream*, unsigned))                                                \
  X(cuStreamGetCtx, (Stream, Context*))                                                 \
  X(cuStreamGetId, (Stream, Id*))                                                       \
  X(cuStreamGetCaptureInfo_v2, (Stream, int*, Id*, Graph*, const void**, std::size_t*)) \
  X(cuStreamSynchronize, (Stream))                                                      \
  X(cuStreamWaitEvent, (Stream, Event, unsigned))                                       \
  X(cuThreadExchangeStreamCaptureMode, (int*))                                          \
  X(cuEventCreate, (Event*, unsigned))                                                  \
  X(cuEventRecord, (Event, Stream))                                                     \
  X(cuEventQuery, (Event))                                                              \
  X(cuEventSynchronize, (Event))                                                        \
  X(cuEventDestroy_v2, (Event))                                                         \
  X(cuUserObjectCreate, (UserObject*, void*, void (*)(void*), unsigned, unsigned))      \
  X(cuGraphRetainUserObject, (Graph, UserObject, unsigned, unsigned))                   \
  X(cuModuleLoadData, (Module*, const void*))                                           \
  X(cuModuleGetFunction, (Function*, Module, const char*))                              \
  X(cuFuncGetAttribute, (int*, int, Function))                                          \
  X(cuFuncSetAttribute, (Function, int, int))                                           \
  X(cuLaunchKernelEx, (const LaunchConfig*, Function, void**, void**))

// Only drivers from CUDA 12.4 on have all of these. The others are called only if the first exists.
#define MONOFOLD_GREEN_CONTEXT_FUNCTIONS(X)             \
  X(cuStreamGetGreenCtx, (Stream, GreenContext*))       \
  X(cuDevicePrimaryCtxGetState, (int, unsigned*, int*)) \
  X(cuCtxGetDevResource, (Context, Resource*, int))     \
  X(cuOccupancyMaxPotentialClusterSize, (int*, Function, const LaunchConfig*))

#define MONOFOLD_NVRTC_FUNCTIONS(X)                                                    \
  X(nvrtcVersion, (int*, int*))                                                        \
  X(nvrtcGetNumSupportedArchs, (int*))                                                 \
  X(nvrtcGetSupportedArchs, (int*))                                                    \
  X(nvrtcCreateProgram,                                                                \
    (Program*, const char*, const char*, int, const char* const*, const char* const*)) \
  X(nvrtcDestroyProgram, (Program*))                                                   \
  X(nvrtcCompileProgram, (Program, int, const char* const*))                           \
  X(nvrtcGetProgramLogSize, (Program, std::size_t*))                                   \
  X(nvrtcGetProgramLog, (Program, char*))                                              \
  X(nvrtcGetCUBINSize, (Program, std::size_t*))                                        \
  X(nvrtcGetCUBIN, (Program, char*))                                                   \
  X(nvrtcGetPTXSize, (Program, std::size_t*))                                          \
  X(nvrtcGetPTX, (Program, char*))
