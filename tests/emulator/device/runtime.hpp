// What a kernel compiled for the emulator and the stand-in driver know of each other. Every kernel
// includes it, so it includes no standard header.
#pragma once

struct CUfunc_st;

#pragma GCC visibility push(default)
namespace monofold::emulator {

using Size = decltype(sizeof(0));

// Fills memory that nothing has written. Repeated, it is a NaN in every floating-point type and a
// huge value in every integer type, so it survives sums and maxima and is no valid index.
inline constexpr unsigned short kPoison = 0x7FF7;

// What MONOFOLD_KERNEL exports under the kernel's name.
struct KernelDescriptor {
  void (*run)(const void* arguments);
  Size argument_bytes;
  Size argument_alignment;
  int max_threads;
  int min_blocks;
};

// For a kernel that is part of the program, and in no module.
CUfunc_st* add_function(const KernelDescriptor& kernel);

// Why a thread gives way. The scheduler tells slow progress from a deadlock by it.
enum class Yield : unsigned char { kChangedMemory, kPolled, kBackedOff };

// These act on the running thread. Those marked const are so for as long as it lives.
namespace runtime {

[[gnu::const]] int thread_index();
[[gnu::const]] int block_size();
[[gnu::const]] unsigned block_index();
[[gnu::const]] unsigned grid_size();

// The block's object of the type that `key` stands for.
[[gnu::const]] void* shared_object(const void* key, Size bytes);
[[gnu::const]] void* dynamic_shared();

void sync_warp();
void sync_block(const char* file = __builtin_FILE(), int line = __builtin_LINE());
unsigned shuffle_word(unsigned word, int source_lane);
unsigned shuffle_word_xor(unsigned word, int lane_mask);

void cluster_arrive();
void cluster_wait();
void* cluster_address(const void* mine, int rank);

void defer_copy(void* to_shared, const void* value, Size bytes);
void wait_for_copies();
void check_prefetch(const void* first, int vectors);

void yield(Yield reason);
void trap(const char* reason);

}  // namespace runtime
}  // namespace monofold::emulator
#pragma GCC visibility pop
