// Kernels that do nothing but move memory. Sizes are multiples of a tile, 16 KiB.
#include "common.cuh"

namespace {

constexpr int kThreads = 256;
constexpr int kLoadsPerThread = 4;
constexpr int64_t kTileVectors = kThreads * kLoadsPerThread;

__global__ void __launch_bounds__(kThreads)
    read_tiles(const uint4* source, int64_t tiles, unsigned* sink) {
  unsigned mix = 0;
  for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const uint4* first = source + tile * kTileVectors + threadIdx.x;
#pragma unroll
    for (int i = 0; i < kLoadsPerThread; ++i) {
      const uint4 loaded = __ldg(first + i * kThreads);
      mix ^= loaded.x ^ loaded.y ^ loaded.z ^ loaded.w;
    }
  }
  // Almost never true, but the compiler has to keep every load.
  if (mix == 0xdeadbeef) *sink = mix;
}

__global__ void __launch_bounds__(kThreads) copy_vectors(const uint4* source, uint4* target) {
  const int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  target[i] = source[i];
}

}  // namespace

BENCH_EXPORT read_memory(const uint4* source, int64_t bytes, int64_t tiles_per_block,
                         unsigned* sink, cudaStream_t stream) {
  const int64_t tiles = bytes / sizeof(uint4) / kTileVectors;
  read_tiles<<<tiles / tiles_per_block, kThreads, 0, stream>>>(source, tiles, sink);
  return describe(cudaGetLastError());
}

BENCH_EXPORT copy_memory(const uint4* source, uint4* target, int64_t bytes, cudaStream_t stream) {
  copy_vectors<<<bytes / sizeof(uint4) / kThreads, kThreads, 0, stream>>>(source, target);
  return describe(cudaGetLastError());
}
