// Takes the place of <monofold/detail/device/intrinsics.cuh>, which says what each name means.
// Memory is touched here rather than in the driver, so that the sanitizers check the access.
#pragma once

#include <monofold/core/config.hpp>
#include <monofold/emulator/runtime.hpp>

#if MONOFOLD_EMULATED_ARCH >= 90 && !defined(MONOFOLD_PORTABLE_KERNELS)
#define MONOFOLD_HOPPER 1
#else
#define MONOFOLD_HOPPER 0
#endif

#define MONOFOLD_KERNEL(name, Kernel)                                                           \
  extern "C" [[gnu::visibility("default")]] const ::monofold::emulator::KernelDescriptor name = \
      ::monofold::emulator::kDescriptorOf<Kernel>;

namespace monofold::emulator {

template <class Kernel>
void run(const void* bytes) {
  const auto& arguments = *static_cast<const typename Kernel::Arguments*>(bytes);
  if constexpr (requires { Kernel::prefetch(arguments); }) Kernel::prefetch(arguments);
  Kernel::run(arguments);
}

template <class Kernel>
inline constexpr KernelDescriptor kDescriptorOf{&run<Kernel>, sizeof(typename Kernel::Arguments),
                                                alignof(typename Kernel::Arguments),
                                                Kernel::kMaxThreads, Kernel::kMinBlocks};

// Its address stands for T.
template <class T>
inline char shared_key;

// Other threads get to run just before the access and just after it.
template <class T, class Update>
T update_atomically(T* address, Update update) {
  runtime::yield(Yield::kPolled);
  const T before = *address;
  *address = update(before);
  runtime::yield(*address == before ? Yield::kPolled : Yield::kChangedMemory);
  return before;
}

}  // namespace monofold::emulator

namespace monofold::detail::cuda {

inline constexpr int kThreadsPerMultiprocessor = 2048;
inline constexpr bool kHasFastDoubles = MONOFOLD_HOPPER;

struct alignas(16) Vector {
  uint32_t words[4];
};

// ---- Position

using emulator::runtime::block_index;
using emulator::runtime::block_size;
using emulator::runtime::grid_size;
using emulator::runtime::thread_index;

template <class T>
T& shared() {
  return *static_cast<T*>(emulator::runtime::shared_object(&emulator::shared_key<T>, sizeof(T)));
}

inline Vector* dynamic_shared() {
  return static_cast<Vector*>(emulator::runtime::dynamic_shared());
}

inline Vector load_shared(const Vector* address) { return *address; }
inline void store_shared(Vector* address, Vector v) { *address = v; }

// Launches never overlap here.
inline void await_previous_kernel() {}

// ---- Warps and blocks

using emulator::runtime::shuffle_word;
using emulator::runtime::shuffle_word_xor;
using emulator::runtime::sync_block;
using emulator::runtime::sync_warp;

inline uint32_t warp_max(uint32_t word) {
  for (int mask = 1; mask < 32; mask *= 2) {
    const uint32_t other = shuffle_word_xor(word, mask);
    word = other > word ? other : word;
  }
  return word;
}
inline uint32_t warp_sum(uint32_t word) {
  for (int mask = 1; mask < 32; mask *= 2) word += shuffle_word_xor(word, mask);
  return word;
}
inline uint32_t ballot(bool flag) {
  uint32_t word = uint32_t{flag} << thread_index() % 32;
  for (int mask = 1; mask < 32; mask *= 2) word |= shuffle_word_xor(word, mask);
  return word;
}

// ---- Clusters

inline void require_clusters() {
  if (!MONOFOLD_HOPPER) emulator::runtime::trap("the kernel was compiled without clusters");
}
inline void cluster_arrive() {
  require_clusters();
  emulator::runtime::cluster_arrive();
}
inline void cluster_arrive_relaxed() { cluster_arrive(); }
inline void cluster_wait() {
  require_clusters();
  emulator::runtime::cluster_wait();
}
template <class T>
T* map_shared_rank(T* mine, int rank) {
  require_clusters();
  return static_cast<T*>(emulator::runtime::cluster_address(mine, rank));
}

// ---- Global memory

template <class T>
T load_once(const T* address) {
  return *address;
}
// One volatile access, or the optimiser would drop the unused words, and their check with them.
inline Vector load_once(const Vector* address) {
  using Whole [[gnu::vector_size(sizeof(Vector))]] = uint32_t;
  const Whole words = *reinterpret_cast<const volatile Whole*>(address);
  return {{words[0], words[1], words[2], words[3]}};
}
template <class T>
T load_cached(const T* address) {
  return *address;
}
template <class T>
T load_with_neighbours(const T* address) {
  return *address;
}

inline void store_once(Vector* address, Vector v) { *address = v; }

// The target holds poison until the copy lands: a GPU may overwrite it at any time in between.
template <class T>
void start_copy(T* to_shared, const T* from_global) {
  constexpr uint32_t kWord = emulator::kPoison * 0x10001U;
  constexpr Vector kPoisoned{{kWord, kWord, kWord, kWord}};
  const T value = *from_global;
  T poison;
  __builtin_memcpy(&poison, &kPoisoned, sizeof(T));
  *to_shared = poison;
  emulator::runtime::defer_copy(to_shared, &value, sizeof(T));
}
using emulator::runtime::wait_for_copies;

template <bool WholeLine = false>
void start_copy_once(Vector* to_shared, const Vector* from_global) {
  start_copy(to_shared, from_global);
}

inline void prefetch(const Vector* first, int count) {
  emulator::runtime::check_prefetch(first, count);
}

inline void prefetch(const char* byte) {
  static_cast<void>(*static_cast<const volatile char*>(byte));
}

// ---- Talking to other threads

inline uint64_t load_relaxed(const uint64_t* address) {
  emulator::runtime::yield(emulator::Yield::kPolled);
  return *address;
}
inline void store_relaxed(uint64_t* address, uint64_t word) {
  emulator::update_atomically(address, [=](uint64_t) { return word; });
}
inline int fetch_add(int* address, int amount) {
  return emulator::update_atomically(address, [=](int old) {
    return static_cast<int>(static_cast<unsigned>(old) + static_cast<unsigned>(amount));
  });
}
inline uint64_t fetch_add(uint64_t* address, uint64_t amount) {
  return emulator::update_atomically(address, [=](uint64_t old) { return old + amount; });
}
inline void store_max(uint64_t* address, uint64_t word) {
  emulator::update_atomically(address, [=](uint64_t old) { return old < word ? word : old; });
}
inline uint32_t fetch_add_release(uint32_t* counter, uint32_t amount) {
  return emulator::update_atomically(counter, [=](uint32_t old) { return old + amount; });
}

inline void back_off(uint32_t /*nanoseconds*/) {
  emulator::runtime::yield(emulator::Yield::kBackedOff);
}

inline void acquire() {}
inline int in_register(int number) { return number; }
// As on a GPU, the first line does not start with the memory.
inline int first_shared_line() { return 128; }
template <class T>
T* in_shared(int address) {
  return reinterpret_cast<T*>(reinterpret_cast<char*>(dynamic_shared()) + address - sizeof(Vector));
}
inline float rough_quotient(float a, float b) { return a / b; }
inline char* advanced(char* address, int64_t bytes) { return address + bytes; }

}  // namespace monofold::detail::cuda
