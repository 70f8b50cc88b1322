// Every CUDA built-in and PTX instruction that the kernels use. The tests replace this one header
// to run the same kernels on a CPU. Grids and blocks are one-dimensional, blocks are whole warps,
// and all 32 lanes take part in every warp operation.
#pragma once

#include <monofold/core/config.hpp>

#if __CUDA_ARCH__ >= 900 && !defined(MONOFOLD_PORTABLE_KERNELS)
#define MONOFOLD_HOPPER 1
#else
#define MONOFOLD_HOPPER 0
#endif

// Defines the entry point `name` of a kernel type.
#define MONOFOLD_KERNEL(name, Kernel)                                                   \
  extern "C" __global__ void __launch_bounds__(Kernel::kMaxThreads, Kernel::kMinBlocks) \
      name(const __grid_constant__ Kernel::Arguments arguments) {                       \
    ::monofold::detail::cuda::follow_previous_kernel<Kernel>(arguments);                \
    Kernel::run(arguments);                                                             \
  }

namespace monofold::detail::cuda {

#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030
inline constexpr int kThreadsPerMultiprocessor = 2048;
#elif __CUDA_ARCH__ == 750
inline constexpr int kThreadsPerMultiprocessor = 1024;
#else
inline constexpr int kThreadsPerMultiprocessor = 1536;
#endif

// Whether doubles are added at half the rate of floats, in a unit of their own.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
inline constexpr bool kHasFastDoubles = true;
#else
inline constexpr bool kHasFastDoubles = false;
#endif

// The unit of wide loads and stores.
struct alignas(16) Vector {
  uint32_t words[4];
};

// Programmatic dependent launch: a kernel may start while the stream's previous one still runs.
// This waits for that kernel's results, and then lets the next one start in the same way.
MONOFOLD_DEVICE void await_previous_kernel() {
#if MONOFOLD_HOPPER
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Every kernel starts with this. One that declares kAwaitsByItself calls await_previous_kernel()
// later, and may read older data until then.
//
// Memory would stand idle while the previous kernel's last blocks end. So the blocks that start
// first call Kernel::prefetch(arguments), if there is one, which may do nothing but prefetch.
template <class Kernel>
MONOFOLD_DEVICE void follow_previous_kernel(
    [[maybe_unused]] const typename Kernel::Arguments& arguments) {
#if MONOFOLD_HOPPER
  if constexpr (requires { Kernel::prefetch(arguments); }) {
    constexpr uint32_t kResidentBlocks = 8;
    uint32_t multiprocessors;
    asm("mov.u32 %0, %%nsmid;" : "=r"(multiprocessors));
    if (blockIdx.x < multiprocessors * kResidentBlocks) Kernel::prefetch(arguments);
  }
#endif
  if constexpr (!requires { Kernel::kAwaitsByItself; }) await_previous_kernel();
}

// ---- Position

MONOFOLD_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
MONOFOLD_DEVICE int block_size() { return static_cast<int>(blockDim.x); }
MONOFOLD_DEVICE uint32_t block_index() { return blockIdx.x; }
MONOFOLD_DEVICE uint32_t grid_size() { return gridDim.x; }

// The block's one uninitialised T in shared memory: the same object wherever T is the same.
template <class T>
MONOFOLD_DEVICE T& shared() {
  __shared__ __align__(16) unsigned char storage[sizeof(T)];
  return *reinterpret_cast<T*>(storage);
}

// The Launch::shared_bytes of uninitialised shared memory that the plan asked for.
MONOFOLD_DEVICE Vector* dynamic_shared() {
  extern __shared__ Vector dynamic_storage[];
  return dynamic_storage;
}

// Keeps a number in a register, where the compiler would compute it again for every use.
MONOFOLD_DEVICE int in_register(int number) {
  asm volatile("" : "+r"(number));
  return number;
}

// Dynamic shared memory by 32-bit addresses, from the first that is a multiple of 128.
MONOFOLD_DEVICE int first_shared_line() {
  return static_cast<int>(__cvta_generic_to_shared(dynamic_shared()) + 127) & -128;
}
template <class T>
MONOFOLD_DEVICE T* in_shared(int address) {
  return static_cast<T*>(__cvta_shared_to_generic(static_cast<uint32_t>(address)));
}

// In one instruction. The compiler often splits a plain access into words, whose banks conflict.
MONOFOLD_DEVICE Vector load_shared(const Vector* address) {
  Vector v;
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.words[0]), "=r"(v.words[1]), "=r"(v.words[2]), "=r"(v.words[3])
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(address)))
               : "memory");
  return v;
}
MONOFOLD_DEVICE void store_shared(Vector* address, Vector v) {
  asm volatile("st.shared.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"(v.words[0]), "r"(v.words[1]),
               "r"(v.words[2]), "r"(v.words[3]),
               "r"(static_cast<uint32_t>(__cvta_generic_to_shared(address)))
               : "memory");
}

// ---- Warps and blocks

MONOFOLD_DEVICE void sync_warp() { __syncwarp(); }
MONOFOLD_DEVICE void sync_block() { __syncthreads(); }

MONOFOLD_DEVICE uint32_t shuffle_word(uint32_t word, int source_lane) {
  return __shfl_sync(~0U, word, source_lane);
}
MONOFOLD_DEVICE uint32_t shuffle_word_xor(uint32_t word, int lane_mask) {
  return __shfl_xor_sync(~0U, word, lane_mask);
}

// A bit for each lane, set if its flag is.
MONOFOLD_DEVICE uint32_t ballot(bool flag) { return __ballot_sync(~0U, flag); }

// Every lane gets the largest of all lanes' words, or their sum.
#if __CUDA_ARCH__ >= 800 && !defined(MONOFOLD_PORTABLE_KERNELS)
MONOFOLD_DEVICE uint32_t warp_max(uint32_t word) { return __reduce_max_sync(~0U, word); }
MONOFOLD_DEVICE uint32_t warp_sum(uint32_t word) { return __reduce_add_sync(~0U, word); }
#else
MONOFOLD_DEVICE uint32_t warp_max(uint32_t word) {
  for (int mask = 1; mask < 32; mask *= 2) word = ::max(word, shuffle_word_xor(word, mask));
  return word;
}
MONOFOLD_DEVICE uint32_t warp_sum(uint32_t word) {
  for (int mask = 1; mask < 32; mask *= 2) word += shuffle_word_xor(word, mask);
  return word;
}
#endif

// ---- Clusters. The plan launches one only on a GPU that has them.

#if MONOFOLD_HOPPER
MONOFOLD_DEVICE void cluster_arrive_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
MONOFOLD_DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
MONOFOLD_DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// The address that corresponds to `mine` in the shared memory of block `rank` of this cluster,
// which must be running.
template <class T>
MONOFOLD_DEVICE T* map_shared_rank(T* mine, int rank) {
  T* mapped;
  asm("mapa.u64 %0, %1, %2;" : "=l"(mapped) : "l"(mine), "r"(rank));
  return mapped;
}
#else
MONOFOLD_DEVICE void cluster_arrive_relaxed() { __trap(); }
MONOFOLD_DEVICE void cluster_arrive() { __trap(); }
MONOFOLD_DEVICE void cluster_wait() { __trap(); }
template <class T>
MONOFOLD_DEVICE T* map_shared_rank(T* mine, int /*rank*/) {
  __trap();
  return mine;
}
#endif

// ---- Global memory

// For data that is read once, and should leave the caches to data that is not. No load here is of
// the non-coherent kind, which the compiler could move above await_previous_kernel().
template <class T>
MONOFOLD_DEVICE T load_once(const T* address) {
  return __ldcs(address);
}
MONOFOLD_DEVICE Vector load_once(const Vector* address) {
  const uint4 v = __ldcs(reinterpret_cast<const uint4*>(address));
  return {{v.x, v.y, v.z, v.w}};
}

// For data that may be read again.
template <class T>
MONOFOLD_DEVICE T load_cached(const T* address) {
  return __ldca(address);
}
MONOFOLD_DEVICE Vector load_cached(const Vector* address) {
  const uint4 v = __ldca(reinterpret_cast<const uint4*>(address));
  return {{v.x, v.y, v.z, v.w}};
}

// For data whose neighbours others are about to read. T is an unsigned type or a Bits128.
template <class T>
MONOFOLD_DEVICE T load_with_neighbours(const T* address) {
  T bits;
#if __CUDA_ARCH__ >= 800 && !defined(MONOFOLD_PORTABLE_KERNELS)
  if constexpr (sizeof(T) == 2) {
    asm volatile("ld.global.L2::256B.u16 %0, [%1];" : "=h"(bits) : "l"(address));
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("ld.global.L2::256B.u32 %0, [%1];" : "=r"(bits) : "l"(address));
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("ld.global.L2::256B.u64 %0, [%1];" : "=l"(bits) : "l"(address));
  } else {
    bits = *address;
  }
#else
  bits = *address;
#endif
  return bits;
}

MONOFOLD_DEVICE void store_once(Vector* address, Vector v) {
  __stcs(reinterpret_cast<uint4*>(address), uint4{v.words[0], v.words[1], v.words[2], v.words[3]});
}

// Starts a copy from global to shared memory. It has landed, for the calling thread, once
// wait_for_copies() returns.
template <class T>
MONOFOLD_DEVICE void start_copy(T* to_shared, const T* from_global) {
#if __CUDA_ARCH__ >= 800 && !defined(MONOFOLD_PORTABLE_KERNELS)
  const auto to = static_cast<uint32_t>(__cvta_generic_to_shared(to_shared));
  if constexpr (sizeof(T) == sizeof(Vector)) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from_global)
                 : "memory");
  } else if constexpr (sizeof(T) >= 4) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from_global),
                 "n"(sizeof(T))
                 : "memory");
  } else {
    *to_shared = *from_global;
  }
#else
  *to_shared = *from_global;
#endif
}
// The same for data that is read once, as with load_once. `WholeLine` brings the vector's
// neighbours to the L2 cache too.
template <bool WholeLine = false>
MONOFOLD_DEVICE void start_copy_once(Vector* to_shared, const Vector* from_global) {
#if __CUDA_ARCH__ >= 800 && !defined(MONOFOLD_PORTABLE_KERNELS)
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  const auto to = static_cast<uint32_t>(__cvta_generic_to_shared(to_shared));
  if constexpr (WholeLine) {
    asm volatile("cp.async.cg.shared.global.L2::cache_hint.L2::128B [%0], [%1], 16, %2;" ::"r"(to),
                 "l"(from_global), "l"(policy)
                 : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(to),
                 "l"(from_global), "l"(policy)
                 : "memory");
  }
#else
  *to_shared = load_once(from_global);
#endif
}
MONOFOLD_DEVICE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800 && !defined(MONOFOLD_PORTABLE_KERNELS)
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// A hint to bring `count` vectors into the L2 cache.
MONOFOLD_DEVICE void prefetch([[maybe_unused]] const Vector* first, [[maybe_unused]] int count) {
#if MONOFOLD_HOPPER
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(count * 16));
#endif
}

// The same for one byte, and those that memory delivers with it.
MONOFOLD_DEVICE void prefetch(const char* byte) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(byte));
}

// ---- Talking to other threads

// Atomic, and ordered with nothing else.
MONOFOLD_DEVICE uint64_t load_relaxed(const uint64_t* address) {
  uint64_t word;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(address) : "memory");
  return word;
}
MONOFOLD_DEVICE void store_relaxed(uint64_t* address, uint64_t word) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(word) : "memory");
}
MONOFOLD_DEVICE int fetch_add(int* address, int amount) { return atomicAdd(address, amount); }
MONOFOLD_DEVICE uint64_t fetch_add(uint64_t* address, uint64_t amount) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(address), amount);
}
MONOFOLD_DEVICE void store_max(uint64_t* address, uint64_t word) {
  atomicMax(reinterpret_cast<unsigned long long*>(address), word);
}

// Releases the writes that happened before it.
MONOFOLD_DEVICE uint32_t fetch_add_release(uint32_t* counter, uint32_t amount) {
  uint32_t before;
  asm volatile("atom.release.gpu.global.add.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(counter), "r"(amount)
               : "memory");
  return before;
}

// Acquires what was released on the counters that this thread has read. It empties the L1 cache.
MONOFOLD_DEVICE void acquire() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

// Belongs in every loop that waits for another block.
MONOFOLD_DEVICE void back_off(uint32_t nanoseconds) { __nanosleep(nanoseconds); }

// Quick, and for no result: its bits differ between devices.
MONOFOLD_DEVICE float rough_quotient(float a, float b) { return __fdividef(a, b); }

// address + bytes, which the compiler cannot turn into a multiplication from an earlier address.
MONOFOLD_DEVICE char* advanced(char* address, int64_t bytes) {
  asm volatile("add.s64 %0, %0, %1;" : "+l"(address) : "l"(bytes));
  __builtin_assume(__isGlobal(address));
  return address;
}

}  // namespace monofold::detail::cuda
