#include "cuda/block_cache.hpp"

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
    const OutsideCapture outside;
    // Blocks that fit nothing any more make room for those that do.
    while (idle_bytes_ > kMostIdleBytes / 2) {
      const Block oldest = idle_.front();
      idle_bytes_ -= oldest.bytes;
      idle_.erase(idle_.begin());
      MONOFOLD_CALL(cuMemFree_v2, oldest.address);
    }
    MONOFOLD_CALL(cuMemAlloc_v2, &block.address, static_cast<std::size_t>(bytes));
  }
  plan_bytes_held += block.bytes;
  return block;
}

void BlockCache::give_back(const Block& block, bool used_elsewhere) {
  plan_bytes_held -= block.bytes;
  if (const std::lock_guard lock(mutex_);
      !used_elsewhere && idle_bytes_ + block.bytes <= kMostIdleBytes) {
    idle_.push_back(block);
    idle_bytes_ += block.bytes;
    return;
  }
  const OutsideCapture outside;
  MONOFOLD_CALL(cuMemFree_v2, block.address);
}

}  // namespace monofold::detail::gpu
