// What a plan knows of the GPU, and how it tells the host to launch its kernel.
#pragma once

#include <monofold/core/config.hpp>

namespace monofold::detail {

inline constexpr int kGpuLineBytes = 128;
// Shared memory has 32 banks of one word each.
inline constexpr int kBankBytes = 4;
inline constexpr int kBankRowBytes = 32 * kBankBytes;

struct GpuFacts {
  int multiprocessors;
  bool has_clusters;
  int block_shared_bytes;  // the most that one block can have, static and dynamic together
};

// What a launch needs of each part of a Scratch.
struct ScratchSize {
  int64_t tickets = 0;
  int64_t tagged_words = 0;
  int64_t plain_bytes = 0;

  bool empty() const { return tickets == 0 && tagged_words == 0 && plain_bytes == 0; }
};

struct Launch {
  int64_t blocks = 0;
  int threads = 0;
  int cluster_size = 1;
  ScratchSize scratch;
  int shared_bytes = 0;  // for dynamic_shared()
};

}  // namespace monofold::detail
