// The memory that a plan holds, or that making one needs for a while, on either device.
#pragma once

#include <atomic>
#include <list>
#include <memory>

#include "core/target.hpp"
#include "runtime/cuda/event.hpp"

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

  // Follows the work that fills it, unless the call has waited for that. Other streams then do.
  void mark_filled(const Target& target);

  // Precedes any use by a later call, and keeps the memory for as long as that call's work or graph
  // needs it. Throws if the call, whose first array is `name`, cannot use what `owner` holds.
  void admit(const Target& target, std::string_view name, std::string_view owner) const;

 private:
  struct Blocks;

  void* allocate(const Target& target, int64_t bytes);
  void await_filling(const gpu::Queue& queue) const;

  gpu::Context* context_ = nullptr;
  const gpu::Queue* call_ = nullptr;
  api::Id stream_ = 0;
  // What is made during a capture exists only when that graph runs. The graph keeps the memory.
  std::optional<api::Id> capture_;
  Stream captured_stream_ = nullptr;
  mutable std::atomic<bool> has_served_others_ = false;  // streams of that capture
  std::optional<gpu::Event> filled_;
  mutable std::atomic<bool> is_being_filled_ = false;

  std::vector<std::unique_ptr<std::byte[]>> on_host_;
  std::shared_ptr<Blocks> blocks_;
  std::list<gpu::Lease> leases_;
};

}  // namespace monofold::detail
