// Device memory that a call, or an object, holds for a while.
#pragma once

#include <monofold/device.hpp>

#include "runtime/cuda/scratch_pool.hpp"

namespace monofold::detail::gpu {

class Context;
class Queue;

// Scratch memory from the queue's allocator, or else from the context's pool, or if the GPU is full
// from the lender. Giving it back never waits for the GPU.
class Lease {
 public:
  Lease(const Queue& queue, const ScratchSize& size);
  // Never from the allocator: for memory that outlives the call, and perhaps the stream.
  struct Lasting {};
  Lease(const Queue& queue, const ScratchSize& size, Lasting);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  const Scratch& scratch() const { return scratch_; }

  // Follows each launch that uses the memory.
  void mark_use(const Queue& queue);
  // In a capture, for memory that other streams have used too: no later launch gets it.
  void retire();

 private:
  void take_from_pool(const Queue& queue, const ScratchSize& size);

  Scratch scratch_{};
  ScratchPool::Slab* slab_ = nullptr;
  // These are set instead if the memory is the allocator's.
  Allocator* allocator_ = nullptr;
  Stream stream_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace monofold::detail::gpu
