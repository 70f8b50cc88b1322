#include "runtime/cuda/scratch_pool.hpp"

#include <monofold/core/integers.hpp>

#include <algorithm>

namespace monofold::detail::gpu {
namespace {

constexpr int64_t kLaunchesBetweenClearings = int64_t{1} << 31;

std::size_t aligned(int64_t bytes) { return static_cast<std::size_t>(round_up(bytes, 256)); }

// A new pool rounds a size up by a sixteenth at most.
constexpr int kFineSteps = 16;

// Rounding up to one of `steps` sizes in each doubling keeps the number of slabs logarithmic in the
// sizes that a program asks for.
ScratchSize capacity_for(const ScratchSize& size, int steps) {
  const auto rounded = [&](int64_t count, int64_t least) {
    return count <= least ? least : round_up(count, floor_pow2(count) / steps);
  };
  return {rounded(size.tickets, 4096), rounded(size.tagged_words, 1024),
          rounded(size.plain_bytes, 16384)};
}

std::size_t bytes_of(const ScratchSize& capacity) { return ScratchLayout(capacity).bytes; }

bool holds(const ScratchSize& capacity, const ScratchSize& size) {
  return capacity.tickets >= size.tickets && capacity.tagged_words >= size.tagged_words &&
         capacity.plain_bytes >= size.plain_bytes;
}

ScratchPool::Order order_of(api::Stream stream, const Capture& capture) {
  if (capture.graph == nullptr) {
    api::Id id = 0;
    MONOFOLD_CALL(cuStreamGetId, stream, &id);
    return {id, 0, false};
  }
  // Asking for a capturing stream's id spoils the capture. One handle names every thread's own
  // default stream.
  static thread_local char this_thread;
  const bool per_thread = reinterpret_cast<std::uintptr_t>(stream) == api::kPerThreadStream;
  return {per_thread ? to_address(&this_thread) : to_address(stream), capture.id, true};
}

void give_to_graph(ScratchPool::Slab& slab, api::Graph graph) {
  // An exchange also reads, which orders its thread after this one in a way that a sanitizer sees.
  on_end_of_graph(graph, &slab, [](void* held) {
    static_cast<ScratchPool::Slab*>(held)->in_graph.exchange(false);
  });
  slab.in_graph = true;
  slab.launches_until_clearing = 0;  // replays are not counted
}

}  // namespace

ScratchLayout::ScratchLayout(const ScratchSize& size)
    : tagged_start(aligned(size.tickets * int64_t{sizeof(uint32_t)})),
      plain_start(tagged_start + aligned(size.tagged_words * int64_t{sizeof(uint64_t)})),
      bytes(plain_start + aligned(size.plain_bytes)) {}

Scratch ScratchLayout::at(void* memory) const {
  char* start = static_cast<char*>(memory);
  return {static_cast<uint32_t*>(memory), reinterpret_cast<uint64_t*>(start + tagged_start),
          start + plain_start};
}

ScratchPool::Slab& ScratchPool::acquire(const ScratchSize& size, api::Stream stream,
                                        const Capture& capture) {
  scratch_bytes_taken += static_cast<int64_t>(bytes_of(capacity_for(size, kFineSteps)));
  const Order order = order_of(stream, capture);
  const std::lock_guard lock(mutex_);
  Slab* found = find(size, order);
  Slab& slab = found != nullptr ? *found : create(size);
  slab.order = order;
  if (!slab.in_graph) {
    if (slab.launches_until_clearing == 0) clear(slab, stream, order.in_capture);
    --slab.launches_until_clearing;
    slab.last_captured_use.reset();
    if (order.in_capture) give_to_graph(slab, capture.graph);
  } else if (slab.last_captured_use) {
    // The last stream with this handle may have been destroyed since.
    slab.last_captured_use->precede(stream);
  }
  slab.leased = true;
  return slab;
}

void ScratchPool::mark_use(Slab& slab, api::Stream stream) {
  if (!slab.in_graph) return slab.last_use.record(stream);
  slab.last_captured_use.emplace(slab.last_use.context()).record(stream);
}

ScratchPool::Slab* ScratchPool::find(const ScratchSize& size, const Order& order) {
  const auto fits = [&](const Slab& slab) { return !slab.leased && holds(slab.capacity, size); };
  for (Slab& slab : slabs_) {
    if (fits(slab) && slab.order == order) return &slab;
  }
  const OutsideCapture outside;
  for (Slab& slab : slabs_) {
    if (fits(slab) && !slab.in_graph && slab.last_use.has_passed()) return &slab;
  }
  return nullptr;
}

ScratchPool::Slab& ScratchPool::create(const ScratchSize& size) {
  // Sizes that keep growing would leave a trail of slabs, together 24 times as large as the last.
  std::size_t held = 0;
  for (const Slab& slab : slabs_) held += bytes_of(slab.capacity);
  const OutsideCapture outside;
  std::list<Slab> made;
  Slab& slab = made.emplace_back(context_);
  slab.capacity = capacity_for(size, held > bytes_of(size) ? 1 : kFineSteps);
  const std::size_t bytes = bytes_of(slab.capacity);
  slab.memory = to_pointer(allocate(context_, bytes));
  const auto is_larger = [&](const Slab& other) { return bytes_of(other.capacity) > bytes; };
  slabs_.splice(std::ranges::find_if(slabs_, is_larger), made);
  return slab;
}

void ScratchPool::free_idle() {
  const std::lock_guard lock(mutex_);
  const OutsideCapture outside;
  slabs_.remove_if([](const Slab& slab) {
    if (slab.leased || slab.in_graph) return false;
    // Freeing waits for the launches that use it.
    MONOFOLD_CALL(cuMemFree_v2, to_address(slab.memory));
    return true;
  });
}

void ScratchPool::clear(Slab& slab, api::Stream stream, bool in_capture) {
  const OutsideCapture outside;
  // The graph should hold only the kernel, so this happens now, beside the capture.
  if (in_capture && side_stream_ == nullptr) side_stream_ = create_stream(context_);
  if (in_capture) stream = side_stream_;
  MONOFOLD_CALL(cuMemsetD8Async, to_address(slab.memory), 0,
                ScratchLayout(slab.capacity).plain_start, stream);
  slab.last_use.record(stream);
  if (in_capture) MONOFOLD_CALL(cuStreamSynchronize, stream);
  slab.launches_until_clearing = kLaunchesBetweenClearings;
}

}  // namespace monofold::detail::gpu
