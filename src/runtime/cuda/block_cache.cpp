#include "runtime/cuda/block_cache.hpp"

#include <algorithm>

namespace monofold::detail::gpu {

BlockCache::Block BlockCache::take(int64_t bytes, api::Id stream) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(idle_, [&](const Block& block) {
    return block.stream == stream && block.bytes >= bytes && block.bytes - bytes <= bytes / 8;
  });
  Block block{0, bytes, stream};
  if (found != idle_.end()) {
    block = *found;
    idle_bytes_ -= block.bytes;
    idle_.erase(found);
  } else {
    // Blocks that fit nothing any more, or whose streams are gone, make room for others.
    if (idle_.size() >= kMaxIdleBlocks) free_down_to(idle_bytes_ / 2);
    free_down_to(kMaxIdleBytes / 2);
    block.address = allocate(context_, static_cast<std::size_t>(bytes));
  }
  plan_bytes_held += block.bytes;
  return block;
}

void BlockCache::give_back(const Block& block, bool used_elsewhere) {
  plan_bytes_held -= block.bytes;
  if (const std::lock_guard lock(mutex_);
      !used_elsewhere && idle_bytes_ + block.bytes <= kMaxIdleBytes) {
    idle_.push_back(block);
    idle_bytes_ += block.bytes;
    return;
  }
  const OutsideCapture outside;
  MONOFOLD_CALL(cuMemFree_v2, block.address);
}

void BlockCache::free_idle() {
  const std::lock_guard lock(mutex_);
  free_down_to(0);
}

void BlockCache::free_down_to(int64_t bytes) {
  const OutsideCapture outside;
  while (idle_bytes_ > bytes) {
    const Block oldest = idle_.front();
    idle_bytes_ -= oldest.bytes;
    idle_.erase(idle_.begin());
    MONOFOLD_CALL(cuMemFree_v2, oldest.address);
  }
}

}  // namespace monofold::detail::gpu
