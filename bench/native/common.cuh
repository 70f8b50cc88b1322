// What the shared objects of this folder have in common. Each exported function takes pointers and
// 64-bit integers, and returns null or the text of an error.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#define BENCH_EXPORT extern "C" __attribute__((visibility("default"))) const char*

#define BENCH_TRY(call)                                   \
  do {                                                    \
    if (const char* error = describe(call)) return error; \
  } while (false)

inline const char* describe(cudaError_t status) {
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
