// Array libraries keep the GPU memory that their arrays have given up, so the driver may have none
// while they have plenty. monofold then turns to them.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace monofold::detail::gpu {

class Queue;

// Neither is called with a lock held.
struct Lender {
  // Memory aligned to 256 bytes and ready for work on the queue, or null. Any thread may drop it.
  std::shared_ptr<void> (*lend)(const Queue& queue, std::size_t bytes);
  // Gives the driver all that the pools can spare, for what only the driver can allocate.
  void (*trim)();
};

// The Python module sets it.
inline std::atomic<const Lender*> lender = nullptr;

}  // namespace monofold::detail::gpu
