// Small kernels that are right, unless `bug` asks for one of their mistakes.
#pragma once

#include <monofold/detail/device/intrinsics.cuh>

namespace monofold::detail::cuda {

struct TestKernel {
  struct Arguments {
    uint32_t* data;
    int bug;
  };
  static constexpr int kMaxThreads = 128;
  static constexpr int kMinBlocks = 2;

  static uint32_t global_index() { return block_index() * block_size() + thread_index(); }
  static uint32_t* tile() { return shared<uint32_t[kMaxThreads]>(); }
};

// Reverses each block's words.
struct ReverseBlocks : TestKernel {
  static void run(const Arguments& a) {
    tile()[thread_index()] = a.data[global_index()];
    if (a.bug != 1) sync_block();
    const uint32_t word = tile()[block_size() - 1 - thread_index()];
    sync_block();
    tile()[thread_index()] = 0;
    a.data[global_index()] = word;
  }
};
MONOFOLD_KERNEL(reverse_blocks, ReverseBlocks)

// Reverses each warp's words.
struct ReverseWarps : TestKernel {
  static void run(const Arguments& a) {
    tile()[thread_index()] = a.data[global_index()];
    if (a.bug != 1) sync_warp();
    a.data[global_index()] = tile()[thread_index() ^ 31];
  }
};
MONOFOLD_KERNEL(reverse_warps, ReverseWarps)

// Takes four words a thread through shared memory and back.
struct RoundTrip : TestKernel {
  static void run(const Arguments& a) {
    Vector* all = reinterpret_cast<Vector*>(a.data);
    Vector* mine = shared<Vector[kMaxThreads]>() + thread_index() + (a.bug == 2 ? 1 : 0);
    prefetch(all, static_cast<int>(grid_size()) * block_size() + (a.bug == 3 ? 1 : 0));
    start_copy(mine, all + global_index());
    if (a.bug != 1) wait_for_copies();
    store_once(all + global_index(), *mine);
  }
};
MONOFOLD_KERNEL(round_trip, RoundTrip)

// Reads a vector that begins `bug` words into the data.
struct ReadVector : TestKernel {
  static void run(const Arguments& a) {
    a.data[0] = load_once(reinterpret_cast<const Vector*>(a.data + a.bug)).words[0];
  }
};
MONOFOLD_KERNEL(read_vector, ReadVector)

// Replaces every word by the sum of its warp's words.
struct SumWarps : TestKernel {
  static void run(const Arguments& a) {
    if (a.bug == 1 && thread_index() == 7) return;
    if (a.bug == 2 && thread_index() == 7) sync_block();
    if (a.bug == 3 && thread_index() < 32) sync_block();
    if (a.bug == 3 && thread_index() >= 32) sync_block();
    if (a.bug == 4) shared<char[49 << 10]>()[0] = 0;
    uint32_t sum = a.data[global_index()];
    for (int mask = 1; mask < 32; mask *= 2) sum += shuffle_word_xor(sum, mask);
    a.data[global_index()] = shuffle_word(sum, 0);
  }
};
MONOFOLD_KERNEL(sum_warps, SumWarps)

// Counts the blocks in 64-bit words that start at zero, each waiting for the one before.
struct Chain : TestKernel {
  static void run(const Arguments& a) {
    auto* counts = reinterpret_cast<uint64_t*>(a.data);
    const uint32_t awaited = a.bug == 1 ? grid_size() - 1 : block_index() - 1;
    if (thread_index() == 0) {
      uint64_t before = 0;
      while (block_index() > 0 && (before = load_relaxed(counts + awaited)) == 0) back_off(20);
      store_relaxed(counts + block_index(), before + 1);
    }
    sync_block();
  }
};
MONOFOLD_KERNEL(chain, Chain)

// Swaps the words of the two blocks of each cluster.
struct SwapBlocks : TestKernel {
  static void run(const Arguments& a) {
    const int other = static_cast<int>(1 - block_index() % 2);
    tile()[thread_index()] = a.data[global_index()];
    cluster_arrive();
    if (a.bug != 1) cluster_wait();
    if (a.bug == 2 && other == 0) return;
    a.data[global_index()] = map_shared_rank(tile(), other)[thread_index()];
    cluster_arrive();
    cluster_wait();
  }
};
MONOFOLD_KERNEL(swap_blocks, SwapBlocks)

}  // namespace monofold::detail::cuda
