// The scans of a newer CUB than the toolkit's: its default one, and the one that repeats from run
// to run. The headers come from the cuda-cccl package.
#include <cub/device/device_scan.cuh>
#include <cub/version.cuh>
#include <cuda/execution>
#include <cuda/memory_resource>
#include <cuda/stream>

#include <new>

#include "common.cuh"

// Hands out the caller's scratch, so that no call pays for an allocation.
struct Scratch {
  void* allocate_sync(size_t wanted, size_t) {
    if (wanted > bytes) throw std::bad_alloc();
    return memory;
  }
  void deallocate_sync(void*, size_t, size_t) noexcept {}
  void* allocate(cuda::stream_ref, size_t wanted, size_t) { return allocate_sync(wanted, 0); }
  void deallocate(cuda::stream_ref, void*, size_t, size_t) noexcept {}
  bool operator==(const Scratch&) const = default;
  friend constexpr void get_property(const Scratch&, cuda::mr::device_accessible) noexcept {}

  void* memory;
  size_t bytes;
};

// As with CUB's older interface, null scratch asks for its size.
template <class T, class Determinism>
const char* cumsum(void* scratch, size_t* bytes, const T* x, T* y, int count, cudaStream_t stream,
                   Determinism determinism) {
  if (scratch == nullptr) {
    *bytes = count / 8 + (1 << 20);
    return nullptr;
  }
  const cuda::std::execution::env environment{
      cuda::stream_ref{stream}, cuda::execution::require(determinism),
      cuda::std::execution::prop{cuda::mr::get_memory_resource, Scratch{scratch, *bytes}}};
  return describe(cub::DeviceScan::InclusiveSum(x, y, count, environment));
}

BENCH_EXPORT version(int* parts) {
  parts[0] = CUB_MAJOR_VERSION;
  parts[1] = CUB_MINOR_VERSION;
  parts[2] = CUB_SUBMINOR_VERSION;
  return nullptr;
}

#define BENCH_CUMSUM(T, suffix, guarantee)                                                         \
  BENCH_EXPORT guarantee##_##suffix(void* scratch, size_t* bytes, const T* x, T* y, int64_t count, \
                                    cudaStream_t stream) {                                         \
    return cumsum(scratch, bytes, x, y, int(count), stream,                                        \
                  cuda::execution::determinism::guarantee);                                        \
  }

BENCH_CUMSUM(float, float32, not_guaranteed)
BENCH_CUMSUM(float, float32, run_to_run)
BENCH_CUMSUM(double, float64, not_guaranteed)
BENCH_CUMSUM(double, float64, run_to_run)
BENCH_CUMSUM(int, int32, not_guaranteed)
