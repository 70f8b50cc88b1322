// Thrust's max_element, which waits for the device and returns its answer to the host.
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/version.h>

#include <cstddef>
#include <exception>
#include <new>
#include <string>

#include "common.cuh"

namespace {

// Hands out pieces of the caller's scratch, so that no call pays for cudaMalloc.
struct Arena {
  using value_type = char;

  char* allocate(std::ptrdiff_t bytes) {
    const std::ptrdiff_t aligned = (bytes + 255) / 256 * 256;
    if (aligned > end - next) throw std::bad_alloc();
    next += aligned;
    return next - aligned;
  }
  void deallocate(char*, size_t) {}

  char* next;
  char* end;
};

}  // namespace

BENCH_EXPORT version(int* parts) {
  parts[0] = THRUST_MAJOR_VERSION;
  parts[1] = THRUST_MINOR_VERSION;
  parts[2] = THRUST_SUBMINOR_VERSION;
  return nullptr;
}

BENCH_EXPORT argmax_float32(char* scratch, int64_t bytes, const float* x, int64_t count,
                            int64_t* host_index, cudaStream_t stream) {
  try {
    Arena arena{scratch, scratch + bytes};
    *host_index = thrust::max_element(thrust::cuda::par_nosync(arena).on(stream), x, x + count) - x;
    return nullptr;
  } catch (const std::exception& error) {
    static std::string message;
    message = error.what();
    return message.c_str();
  }
}
