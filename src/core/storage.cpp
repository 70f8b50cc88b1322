#include "core/storage.hpp"

#include <monofold/error.hpp>

#include <sys/mman.h>

#include "core/message.hpp"

namespace monofold::detail {
namespace {

// As NumPy does: they are filled and read faster. The system is free to refuse.
void ask_for_huge_pages(std::byte* memory, int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  const int64_t skipped = -reinterpret_cast<int64_t>(memory) & (kHugePage - 1);
  if (bytes < 2 * kHugePage) return;
  madvise(memory + skipped, static_cast<std::size_t>(bytes - skipped), MADV_HUGEPAGE);
}

}  // namespace

// A GPU's lasting memory, which graphs share with the Storage.
struct Storage::Blocks {
  explicit Blocks(gpu::Context& owner) : context(owner) {}
  ~Blocks() {
    if (!context.id.is_alive()) return;
    try {
      const gpu::CurrentContext current(context.id.handle);
      for (const auto& block : own) context.blocks.give_back(block, used_elsewhere);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the context has failed, as any call will say
    }
  }
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;

  gpu::Context& context;
  std::vector<gpu::BlockCache::Block> own;
  // The lender waits for no stream, so each call that uses these holds them.
  std::vector<std::shared_ptr<void>> borrowed;
  std::atomic<bool> used_elsewhere = false;
};

Storage::Storage(const Target& target, Life life) {
  const gpu::Queue* queue = target.queue();
  if (queue == nullptr) return;
  context_ = &queue->context();
  if (life == Life::call) {
    call_ = queue;
  } else if (const gpu::Capture capture = queue->capture(); capture.graph != nullptr) {
    capture_ = capture.id;
    captured_stream_ = queue->stream();
  } else {
    stream_ = queue->stream_id();
    blocks_ = std::make_shared<Blocks>(*context_);
  }
}

Storage::~Storage() {
  if (has_served_others_) std::ranges::for_each(leases_, &gpu::Lease::retire);
  if (call_ == nullptr) return;
  try {
    for (gpu::Lease& lease : leases_) lease.mark_use(*call_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the context has failed, as the call will say
  }
}

OutputView Storage::vector(const Target& target, DType dtype, int64_t count) {
  constexpr int64_t kMaxBytes = int64_t{1} << 56;
  const int size = size_of(dtype);
  if (count > kMaxBytes / size) throw OutOfMemory(join("the call needs ", count, " elements"));
  return {allocate(target, std::max<int64_t>(count, 1) * size), dtype, {count}, {size}};
}

void* Storage::allocate(const Target& target, int64_t bytes) {
  if (context_ == nullptr) {
    on_host_.push_back(
        std::make_unique_for_overwrite<std::byte[]>(static_cast<std::size_t>(bytes)));
    ask_for_huge_pages(on_host_.back().get(), bytes);
    return on_host_.back().get();
  }
  const ScratchSize size{.plain_bytes = bytes};
  if (call_ != nullptr) return leases_.emplace_back(*call_, size).scratch().plain;
  if (capture_) {
    return leases_.emplace_back(*target.queue(), size, gpu::Lease::Lasting{}).scratch().plain;
  }
  auto& own = blocks_->own;
  own.reserve(own.size() + 1);  // so that a block is never lost
  try {
    own.push_back(context_->with_room([&] { return context_->blocks.take(bytes, stream_); }));
    return gpu::to_pointer(own.back().address);
  } catch (const OutOfMemory&) {
    return blocks_->borrowed.emplace_back(target.queue()->borrow(static_cast<std::size_t>(bytes)))
        .get();
  }
}

void Storage::mark_filled(const Target& target) {
  if (blocks_ == nullptr) return;
  filled_.emplace(context_->id).record(target.queue()->stream());
  is_being_filled_ = true;
}

void Storage::await_filling(const gpu::Queue& queue) const {
  if (!is_being_filled_) return;
  const gpu::OutsideCapture outside;
  // A graph cannot wait for work outside it.
  if (queue.capture().graph != nullptr) filled_->wait();
  if (!filled_->has_passed()) return filled_->precede(queue.stream());
  is_being_filled_ = false;
}

void Storage::admit(const Target& target, std::string_view name, std::string_view owner) const {
  if (target.context() != context_) {
    const std::string here = Target::describe(target.context());
    const std::string there = Target::describe(context_);
    throw ValueError(here != there ? join(name, " is on ", here, ", but ", owner, " is on ", there)
                                   : join(owner, " was built in another CUDA context of ", here,
                                          ", or before a reset"));
  }
  if (context_ == nullptr) return;
  const gpu::Queue& queue = *target.queue();
  const gpu::Capture capture = queue.capture();
  if (capture_ && (capture.graph == nullptr || capture.id != *capture_)) {
    throw ValueError(join(owner, " was built during a graph's capture, and serves only that one"));
  }
  if (capture_ && queue.stream() != captured_stream_) has_served_others_ = true;
  if (blocks_ == nullptr) return;
  if (capture.graph != nullptr || !blocks_->borrowed.empty()) queue.hold(blocks_);
  if (capture.graph != nullptr) return await_filling(queue);
  if (queue.stream_id() == stream_) return;
  blocks_->used_elsewhere = true;
  await_filling(queue);
}

}  // namespace monofold::detail
