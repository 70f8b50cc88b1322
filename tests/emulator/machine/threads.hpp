// The state of resident threads: lanes in warps, in blocks, in clusters.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "machine/buffer.hpp"
#include "machine/fibre.hpp"

namespace monofold::emulator {

inline constexpr int kWarpSize = 32;
inline constexpr std::size_t kVectorBytes = 16;

// What keeps a thread from running.
enum class Wait : std::uint8_t {
  kNothing,
  kShuffle,
  kShuffleXor,
  kSyncWarp,
  kSyncBlock,
  kClusterWait,
  kExited,
};

// A line of kernel source.
struct Site {
  const char* file = nullptr;
  int line = 0;

  bool operator==(const Site& other) const {
    return line == other.line && (file == other.file || std::strcmp(file, other.file) == 0);
  }
  [[nodiscard]] std::string text() const { return file + (':' + std::to_string(line)); }
};

struct PendingCopy {
  void* target;
  std::size_t size;
  std::array<std::byte, kVectorBytes> bytes;
};

struct Block;
struct Cluster;

struct Lane {
  Fibre fibre;
  Lane* next = nullptr;  // Runs after this one in the current round.
  Block* block = nullptr;
  int thread_index = 0;
  Wait wait = Wait::kNothing;

  std::uint32_t offered_word = 0;
  std::uint32_t received_word = 0;
  unsigned source_lane = 0;

  int cluster_arrivals = 0;
  int cluster_waits = 0;
  std::vector<PendingCopy> copies;
};

struct Warp {
  std::array<Lane, kWarpSize> lanes;
  Stacks stacks{kWarpSize};
  bool is_runnable = false;
};

struct SharedObject {
  const void* key;
  Buffer buffer;
};

struct Block {
  Cluster* cluster = nullptr;
  unsigned index = 0;
  std::vector<std::unique_ptr<Warp>> warps;
  std::vector<SharedObject> shared;
  int live_threads = 0;

  int threads_at_barrier = 0;
  Site barrier;

  // Only a cluster barrier tells a block that the others have started.
  bool passed_cluster_barrier = false;

  // How long it has polled since any thread last made progress.
  int frustration = 0;
};

struct Cluster {
  std::vector<Block> blocks;
  int live_threads = 0;
  int completed_barriers = 0;
  int missing_arrivals = 0;
};

}  // namespace monofold::emulator
