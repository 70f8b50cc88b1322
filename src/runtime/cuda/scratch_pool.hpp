// Scratch memory that is kept between calls, so that a call neither allocates nor clears any.
//
// Kernels leave a slab as they need to find it (see Scratch), but only one may use it at a time. So
// a slab passes only to a launch that is ordered after its last one: on the same stream, or after
// that launch has finished. A slab that a graph has captured stays with the graph until it is
// destroyed, since the graph may be replayed on any stream at any time.
#pragma once

#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tilings.hpp>

#include <atomic>
#include <list>
#include <mutex>
#include <optional>

#include "runtime/cuda/event.hpp"

namespace monofold::detail::gpu {

struct Capture {
  api::Graph graph = nullptr;
  api::Id id = 0;
};

// The parts of a Scratch, one after the other in one allocation.
struct ScratchLayout {
  explicit ScratchLayout(const ScratchSize& size);

  Scratch at(void* memory) const;

  std::size_t tagged_start;
  std::size_t plain_start;  // all before it starts as zeros
  std::size_t bytes;
};

// All that this thread has taken from pools, as new slabs would have it. The benchmark reports it.
inline thread_local int64_t scratch_bytes_taken = 0;

class ScratchPool {
 public:
  // Launches that are ordered among themselves: a stream, or a stream within one capture.
  struct Order {
    api::Id stream = 0;
    api::Id capture = 0;
    bool in_capture = false;

    bool operator==(const Order&) const = default;
  };

  struct Slab {
    explicit Slab(const ContextId& context) : last_use(context) {}

    void* memory = nullptr;
    ScratchSize capacity;
    Order order;
    Event last_use;
    // Kept separately, since an event that was recorded in a capture must not be queried.
    std::optional<Event> last_captured_use;
    // Tags repeat after 2^32 launches, so the slab is cleared well before.
    int64_t launches_until_clearing = 0;
    // Set under the pool's lock, and cleared by whoever holds the slab.
    std::atomic<bool> leased = false;
    std::atomic<bool> in_graph = false;
  };

  explicit ScratchPool(const ContextId& context) : context_(context) {}

  // The stream's context is current in all four.
  Slab& acquire(const ScratchSize& size, api::Stream stream, const Capture& capture);
  // After a launch on the stream that uses the slab.
  static void mark_use(Slab& slab, api::Stream stream);
  // Frees the slabs that no call, object or graph holds. It waits for the GPU.
  void free_idle();

  static void release(Slab& slab) { slab.leased = false; }
  // Before that, keeps the slab from later launches of its capture.
  static void retire(Slab& slab) { slab.order = {}; }

 private:
  Slab* find(const ScratchSize& size, const Order& order);
  Slab& create(const ScratchSize& size);
  void clear(Slab& slab, api::Stream stream, bool in_capture);

  const ContextId context_;
  std::mutex mutex_;
  std::list<Slab> slabs_;  // the smallest first
  api::Stream side_stream_ = nullptr;
};

}  // namespace monofold::detail::gpu
