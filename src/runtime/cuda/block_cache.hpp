// Device memory for plans. Freeing any waits for the whole GPU, which a program that makes new
// segments for every batch could not afford. So a block that only one stream has used is kept for
// that stream's next plan, whose work is ordered after the last one's.
#pragma once

#include <mutex>
#include <vector>

#include "runtime/cuda/driver.hpp"

namespace monofold::detail::gpu {

class BlockCache {
 public:
  struct Block {
    api::Address address;
    int64_t bytes;
    api::Id stream;
  };

  explicit BlockCache(const ContextId& context) : context_(context) {}

  // The context is current in the last two.
  Block take(int64_t bytes, api::Id stream);
  void give_back(const Block& block, bool used_elsewhere);
  void free_idle();

 private:
  static constexpr int64_t kMaxIdleBytes = 64 << 20;
  static constexpr std::size_t kMaxIdleBlocks = 1024;

  void free_down_to(int64_t bytes);

  const ContextId context_;
  std::mutex mutex_;
  std::vector<Block> idle_;
  int64_t idle_bytes_ = 0;
};

// All that this thread has taken, less what it has given back. The benchmark reports it.
inline thread_local int64_t plan_bytes_held = 0;

}  // namespace monofold::detail::gpu
