#include "runtime/cuda/staging.hpp"

#include <algorithm>
#include <utility>

namespace monofold::detail::gpu {

char* Staging::pinned(int64_t bytes) {
  if (bytes > pinned_bytes_) {
    pinned_bytes_ = 0;
    if (pinned_ != nullptr) MONOFOLD_CALL(cuMemFreeHost, std::exchange(pinned_, nullptr));
    void* memory = nullptr;
    MONOFOLD_CALL(cuMemHostAlloc, &memory, static_cast<std::size_t>(bytes), 0);
    pinned_ = memory;
    pinned_bytes_ = bytes;
  }
  return static_cast<char*>(pinned_);
}

Staging& StagingPool::take() {
  const std::lock_guard lock(mutex_);
  const auto idle = std::ranges::find(all_, false, &Staging::is_taken_);
  Staging& staging = idle != all_.end() ? *idle : all_.emplace_back();
  for (api::Stream* stream : {&staging.loads, &staging.work, &staging.stores}) {
    if (*stream == nullptr) *stream = create_stream(context_);
  }
  staging.is_taken_ = true;
  return staging;
}

void StagingPool::give_back(Staging& staging) {
  const std::lock_guard lock(mutex_);
  staging.is_taken_ = false;
  // Only the first keeps its pinned memory: calls at the same time are rare, and share one link.
  if (&staging == &all_.front() || staging.pinned_ == nullptr) return;
  staging.pinned_bytes_ = 0;
  MONOFOLD_CALL(cuMemFreeHost, std::exchange(staging.pinned_, nullptr));
}

}  // namespace monofold::detail::gpu
