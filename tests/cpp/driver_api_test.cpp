// The library declares the driver's and NVRTC's interfaces itself. They must match the toolkit's.
#include "runtime/cuda/driver_api.hpp"

#include <gtest/gtest.h>

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)

#include <cuda.h>
#include <nvrtc.h>

#include <type_traits>

namespace monofold::detail::api {
namespace {

TEST(DriverApi, ConstantsAreTheToolkits) {
  EXPECT_EQ(kSuccess, CUDA_SUCCESS);
  EXPECT_EQ(kSuccess, NVRTC_SUCCESS);
  EXPECT_EQ(kErrorInvalidValue, CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(kErrorOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(kErrorNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(kErrorNotReady, CUDA_ERROR_NOT_READY);
  EXPECT_EQ(kDeviceMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(kDeviceComputeMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(kDeviceComputeMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(kDevicePageableMemoryAccess, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
  EXPECT_EQ(kDeviceBlockSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_EQ(kFunctionStaticSharedBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_EQ(kFunctionMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  EXPECT_EQ(kPointerIsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED);
  EXPECT_EQ(kPointerDeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(kPointerRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
  EXPECT_EQ(kPointerRangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
  EXPECT_EQ(kMemoryTypeHost, CU_MEMORYTYPE_HOST);
  EXPECT_EQ(kMemoryTypeDevice, CU_MEMORYTYPE_DEVICE);
  EXPECT_EQ(kLaunchClusterDimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  EXPECT_EQ(kLaunchOverlapPrevious, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_EQ(kCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(kCaptureStatusNone, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(kCaptureStatusActive, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  EXPECT_EQ(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(kPerThreadStream, reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
  EXPECT_EQ(kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(kUserObjectNoDestructorSync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  EXPECT_EQ(kGraphUserObjectMove, CU_GRAPH_USER_OBJECT_MOVE);
}

TEST(DriverApi, StructsAreLaidOutAsTheToolkits) {
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(LaunchConfig, grid), offsetof(CUlaunchConfig, gridDimX));
  EXPECT_EQ(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
#if CUDA_VERSION >= 12040
  EXPECT_EQ(kResourceMultiprocessors, CU_DEV_RESOURCE_TYPE_SM);
  EXPECT_EQ(sizeof(Resource), sizeof(CUdevResource));
  EXPECT_EQ(offsetof(Resource, multiprocessors), offsetof(CUdevResource, sm.smCount));
#endif
}

// How each parameter is passed: its size, and whether it is a pointer.
template <class Returned, class... Parameters>
std::string convention(Returned (* /*function*/)(Parameters...)) {
  return (std::to_string(sizeof(Returned)) + ... +
          ((std::is_pointer_v<Parameters> ? " *" : " ") + std::to_string(sizeof(Parameters))));
}

// The driver keeps this one for older programs, and CUDA 13's header has only its successor.
#if CUDA_VERSION >= 13000
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream, CUstreamCaptureStatus*, cuuint64_t*,
                                              CUgraph*, const CUgraphNode**, size_t*);
#endif

TEST(DriverApi, FunctionsTakeTheToolkitsParameters) {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a name and a parameter list
#define MONOFOLD_COMPARE(name, parameters)                          \
  EXPECT_EQ(convention(static_cast<Result(*) parameters>(nullptr)), \
            convention(static_cast<decltype(&name)>(nullptr)))      \
      << #name;
  // NOLINTEND(bugprone-macro-parentheses)
  MONOFOLD_DRIVER_FUNCTIONS(MONOFOLD_COMPARE)
#if CUDA_VERSION >= 12040
  MONOFOLD_GREEN_CONTEXT_FUNCTIONS(MONOFOLD_COMPARE)
#endif
  MONOFOLD_NVRTC_FUNCTIONS(MONOFOLD_COMPARE)
}

}  // namespace
}  // namespace monofold::detail::api

#else

TEST(DriverApi, MatchesTheToolkit) { GTEST_SKIP() << "needs the CUDA toolkit's cuda.h"; }

#endif
