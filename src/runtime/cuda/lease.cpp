#include "runtime/cuda/lease.hpp"

#include <monofold/error.hpp>

#include "core/message.hpp"
#include "runtime/cuda/queue.hpp"

namespace monofold::detail::gpu {

Lease::Lease(const Queue& queue, const ScratchSize& size) {
  if (queue.allocator() == nullptr) {
    take_from_pool(queue, size);
    return;
  }
  const ScratchLayout layout(size);
  void* memory = queue.allocator()->allocate(layout.bytes, queue.stream());
  if (memory == nullptr)
    throw OutOfMemory(join("the allocator did not supply ", layout.bytes, " bytes"));
  try {
    queue.clear(memory, layout.plain_start);
  } catch (...) {
    queue.allocator()->deallocate(memory, layout.bytes, queue.stream());
    throw;
  }
  scratch_ = layout.at(memory);
  allocator_ = queue.allocator();
  stream_ = queue.stream();
  bytes_ = layout.bytes;
}

Lease::Lease(const Queue& queue, const ScratchSize& size, Lasting /*unused*/) {
  take_from_pool(queue, size);
}

Lease::~Lease() {
  if (slab_ != nullptr) {
    ScratchPool::release(*slab_);
  } else if (allocator_ != nullptr) {
    allocator_->deallocate(scratch_.tickets, bytes_, stream_);
  }
}

void Lease::take_from_pool(const Queue& queue, const ScratchSize& size) {
  Context& context = queue.context();
  try {
    slab_ = context.with_room(
        [&] { return &context.scratch.acquire(size, queue.stream(), queue.capture()); });
    scratch_ = ScratchLayout(slab_->capacity).at(slab_->memory);
  } catch (const OutOfMemory&) {
    const ScratchLayout layout(size);
    void* memory = queue.borrow(layout.bytes).get();
    queue.clear(memory, layout.plain_start);
    scratch_ = layout.at(memory);
  }
}

void Lease::retire() {
  if (slab_ != nullptr) ScratchPool::retire(*slab_);
}

void Lease::mark_use(const Queue& queue) {
  if (slab_ != nullptr) ScratchPool::mark_use(*slab_, queue.stream());
}

}  // namespace monofold::detail::gpu
