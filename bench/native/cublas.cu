// cuBLAS's isamax: the position, counted from 1, of the largest magnitude.
#include <cublas_v2.h>

#include "common.cuh"

inline const char* describe(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? nullptr : cublasGetStatusString(status);
}

BENCH_EXPORT version(int* parts) {
  BENCH_TRY(cublasGetProperty(MAJOR_VERSION, parts));
  BENCH_TRY(cublasGetProperty(MINOR_VERSION, parts + 1));
  return describe(cublasGetProperty(PATCH_LEVEL, parts + 2));
}

BENCH_EXPORT create(cublasHandle_t* handle) {
  BENCH_TRY(cublasCreate(handle));
  return describe(cublasSetPointerMode(*handle, CUBLAS_POINTER_MODE_DEVICE));
}

// Without a workspace of the caller's, cuBLAS puts allocation nodes into a captured graph.
BENCH_EXPORT use_stream(cublasHandle_t handle, void* workspace, int64_t bytes,
                        cudaStream_t stream) {
  BENCH_TRY(cublasSetStream(handle, stream));
  return describe(cublasSetWorkspace(handle, workspace, bytes));
}

BENCH_EXPORT argmax_float32(cublasHandle_t handle, const float* x, int64_t count, int* position) {
  return describe(cublasIsamax(handle, int(count), x, 1, position));
}
