// What code shared by the CPU and the GPU needs from the compiler. Under NVRTC nothing in core/,
// ops/ or a kernel includes a standard header: one would make a kernel's first call ten times
// slower.
#pragma once

#ifndef __CUDACC_RTC__
#include <cstdint>
#endif

#ifdef __CUDACC__
#define MONOFOLD_INLINE __host__ __device__ __forceinline__
#define MONOFOLD_DEVICE __device__ __forceinline__
#define MONOFOLD_NO_INLINE __host__ __device__ __noinline__
#else
#define MONOFOLD_INLINE inline
#define MONOFOLD_DEVICE inline
#define MONOFOLD_NO_INLINE [[gnu::noinline]]
#endif

// Stands before a template that is given host code on the host, and device code on the device.
#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
#define MONOFOLD_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define MONOFOLD_EITHER_SIDE
#endif

#if defined(__CUDACC__) || defined(__clang__)
#define MONOFOLD_UNROLL _Pragma("unroll")
#define MONOFOLD_NO_UNROLL _Pragma("unroll 1")
#else
#define MONOFOLD_UNROLL
#define MONOFOLD_NO_UNROLL
#endif

namespace monofold {

#ifdef __CUDACC_RTC__
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
#else
using std::int16_t;
using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
#endif

static_assert(sizeof(int64_t) == 8 && sizeof(void*) == 8, "monofold needs an LP64 platform");

}  // namespace monofold
