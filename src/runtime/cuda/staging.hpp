// The streams and the pinned memory that a streamed call needs. They are slow to make, and so are
// kept for the next.
#pragma once

#include <list>
#include <mutex>

#include "runtime/cuda/driver.hpp"

namespace monofold::detail::gpu {

// The context is current in all functions of both classes.
class Staging {
 public:
  api::Stream loads = nullptr;
  api::Stream work = nullptr;
  api::Stream stores = nullptr;

  // At least so many bytes. Earlier ones are lost if there are too few.
  char* pinned(int64_t bytes);

 private:
  friend class StagingPool;

  void* pinned_ = nullptr;
  int64_t pinned_bytes_ = 0;
  bool is_taken_ = false;
};

class StagingPool {
 public:
  explicit StagingPool(const ContextId& context) : context_(context) {}

  Staging& take();
  // All of its streams' work is done.
  void give_back(Staging& staging);

 private:
  const ContextId context_;
  std::mutex mutex_;
  std::list<Staging> all_;
};

}  // namespace monofold::detail::gpu
