// CUB's device-wide algorithms. As in CUB, null scratch asks for its size and runs nothing.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <cub/version.cuh>

#include "common.cuh"

BENCH_EXPORT version(int* parts) {
  parts[0] = CUB_MAJOR_VERSION;
  parts[1] = CUB_MINOR_VERSION;
  parts[2] = CUB_SUBMINOR_VERSION;
  return nullptr;
}

// Counts are narrowed wherever CUB has a 32-bit path, which is its faster one.
#define BENCH_CUB_SUMS(T, suffix)                                                                  \
  BENCH_EXPORT sum_##suffix(void* scratch, size_t* bytes, const T* x, T* total, int64_t count,     \
                            cudaStream_t stream) {                                                 \
    return describe(cub::DeviceReduce::Sum(scratch, *bytes, x, total, int(count), stream));        \
  }                                                                                                \
  BENCH_EXPORT segment_sum_##suffix(void* scratch, size_t* bytes, const T* x, T* totals,           \
                                    int64_t segments, const int* offsets, cudaStream_t stream) {   \
    return describe(cub::DeviceSegmentedReduce::Sum(scratch, *bytes, x, totals, segments, offsets, \
                                                    offsets + 1, stream));                         \
  }                                                                                                \
  BENCH_EXPORT cumsum_##suffix(void* scratch, size_t* bytes, const T* x, T* y, int64_t count,      \
                               cudaStream_t stream) {                                              \
    return describe(cub::DeviceScan::InclusiveSum(scratch, *bytes, x, y, int(count), stream));     \
  }

BENCH_CUB_SUMS(float, float32)
BENCH_CUB_SUMS(double, float64)
BENCH_CUB_SUMS(int, int32)

using IndexAndValue = cub::KeyValuePair<int, float>;

BENCH_EXPORT argmax_float32(void* scratch, size_t* bytes, const float* x, float* value,
                            int64_t* index, int64_t count, cudaStream_t stream) {
  return describe(cub::DeviceReduce::ArgMax(scratch, *bytes, x, value, index, count, stream));
}

// The older overload has 32-bit indices throughout, so it is timed too.
BENCH_EXPORT argmax_pair_float32(void* scratch, size_t* bytes, const float* x, IndexAndValue* best,
                                 int64_t count, cudaStream_t stream) {
  return describe(cub::DeviceReduce::ArgMax(scratch, *bytes, x, best, int(count), stream));
}

BENCH_EXPORT segment_argmax_float32(void* scratch, size_t* bytes, const float* x,
                                    IndexAndValue* best, int64_t segments, const int* offsets,
                                    cudaStream_t stream) {
  return describe(cub::DeviceSegmentedReduce::ArgMax(scratch, *bytes, x, best, segments, offsets,
                                                     offsets + 1, stream));
}

BENCH_EXPORT select_float32(void* scratch, size_t* bytes, const float* x, const bool* flags,
                            float* chosen, int64_t* total, int64_t count, cudaStream_t stream) {
  return describe(
      cub::DeviceSelect::Flagged(scratch, *bytes, x, flags, chosen, total, int(count), stream));
}
