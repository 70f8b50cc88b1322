// The memory that a plan holds, or that making one needs for a while, on either device.
#pragma once

#include <atomic>
#include <list>
#include <memory>

#include "target.hpp"

namespace monofold::detail {

class Storage {
 public:
  enum class Life {
    lasting,
    // From the call's scratch memory, so that giving it back never waits. The Target outlives it.
    call,
  };

  // For memory that a plan does not keep. Large blocks are worth freeing if that may wait.
  static Life for_working(bool may_wait) { return may_wait ? Life::lasting : Life::call; }

  explicit Storage(const Target& target, Life life = Life::lasting);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  // Uninitialised. `target` is the one that it was made with.
  OutputView vector(const Target& target, DType dtype, int64_t count);

  // Precedes any use by a later call. Throws if that call, whose first array is `name`, cannot use
  // what `owner` holds.
  void admit(const Target& target, std::string_view name, std::string_view owner) const;

 private:
  void* allocate(const Target& target, int64_t bytes);

  gpu::Context* context_ = nullptr;
  const gpu::Queue* call_ = nullptr;
  api::Id stream_ = 0;
  // What is made during a capture exists only when that graph runs. The graph keeps the memory.
  std::optional<api::Id> capture_;
  mutable std::atomic<bool> used_elsewhere_ = false;

  std::vector<std::unique_ptr<std::byte[]>> on_host_;
  std::vector<gpu::BlockCache::Block> blocks_;
  std::list<gpu::Lease> leases_;
};

}  // namespace monofold::detail
