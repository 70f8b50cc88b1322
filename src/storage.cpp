#include "storage.hpp"

#include <monofold/error.hpp>

#include "message.hpp"

namespace monofold::detail {

Storage::Storage(const Target& target, Life life) {
  const gpu::Queue* queue = target.queue();
  if (queue == nullptr) return;
  context_ = &queue->context();
  if (life == Life::call) {
    call_ = queue;
  } else if (const gpu::Capture capture = queue->capture(); capture.graph != nullptr) {
    capture_ = capture.id;
  } else {
    stream_ = queue->stream_id();
  }
}

Storage::~Storage() {
  try {
    if (call_ != nullptr) {
      for (gpu::Lease& lease : leases_) lease.mark_use(*call_);
    }
    if (blocks_.empty()) return;
    const gpu::CurrentContext current(context_->handle);
    for (const auto& block : blocks_) context_->blocks.give_back(block, used_elsewhere_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the context is gone, and its memory with it
  }
}

OutputView Storage::vector(const Target& target, DType dtype, int64_t count) {
  constexpr int64_t kMostBytes = int64_t{1} << 56;
  const int size = size_of(dtype);
  if (count > kMostBytes / size) throw OutOfMemory(join("the call needs ", count, " elements"));
  return {allocate(target, std::max<int64_t>(count, 1) * size), dtype, {count}, {size}};
}

void* Storage::allocate(const Target& target, int64_t bytes) {
  if (context_ == nullptr) {
    on_host_.push_back(
        std::make_unique_for_overwrite<std::byte[]>(static_cast<std::size_t>(bytes)));
    return on_host_.back().get();
  }
  const ScratchSize size{.plain_bytes = bytes};
  if (call_ != nullptr) return leases_.emplace_back(*call_, size).scratch().plain;
  if (capture_) {
    return leases_.emplace_back(*target.queue(), size, gpu::Lease::Lasting{}).scratch().plain;
  }
  blocks_.reserve(blocks_.size() + 1);  // so that a block is never lost
  blocks_.push_back(context_->with_room([&] { return context_->blocks.take(bytes, stream_); }));
  return gpu::to_pointer(blocks_.back().address);
}

void Storage::admit(const Target& target, std::string_view name, std::string_view owner) const {
  if (target.context() != context_) {
    throw ValueError(join(name, " is on ", Target::describe(target.context()), ", but ", owner,
                          " is on ", Target::describe(context_)));
  }
  if (context_ == nullptr || (used_elsewhere_ && !capture_)) return;
  const gpu::Capture capture = target.queue()->capture();
  if (capture_ && (capture.graph == nullptr || capture.id != *capture_)) {
    throw ValueError(join(owner, " was built during a graph's capture, and serves only that one"));
  }
  if (capture.graph != nullptr || target.queue()->stream_id() != stream_) used_elsewhere_ = true;
}

}  // namespace monofold::detail
