// The calls that kernels make into the driver.
#include "device/runtime.hpp"

#include <cstdint>
#include <cstring>
#include <string>

#include "machine/grid.hpp"

namespace monofold::emulator {
namespace {

constexpr std::size_t kMaxSharedBytes = std::size_t{48} << 10U;

// Its address stands for the dynamic shared memory.
constexpr char kDynamicKey = 0;

[[noreturn]] void fault(Code code, const std::string& message) {
  Grid::running().fault(code, message);
}

// Objects are made at first use, so the limit counts those that the launch reaches.
std::byte* find_or_make_shared(Block& block, const void* key, std::size_t bytes) {
  std::size_t total = key == &kDynamicKey ? 0 : bytes;
  for (const SharedObject& object : block.shared) {
    if (object.key == key) return object.buffer.data();
    if (object.key == &kDynamicKey) continue;
    total += (object.buffer.size() + kVectorBytes - 1) / kVectorBytes * kVectorBytes;
  }
  if (total > kMaxSharedBytes) {
    fault(Code::kLaunchOutOfResources,
          std::to_string(total) + " bytes of shared memory are more than 48 KiB");
  }
  if (total + Grid::running().launch().shared_bytes > Grid::running().launch().shared_limit) {
    fault(Code::kLaunchOutOfResources, "the block has more shared memory than the device allows");
  }
  block.shared.push_back({key, Buffer(bytes, kVectorBytes)});
  return block.shared.back().buffer.data();
}

const SharedObject& shared_object_at(const void* address) {
  for (const SharedObject& object : Grid::lane().block->shared) {
    if (object.buffer.contains(address, 1)) return object;
  }
  fault(Code::kIllegalAddress, "the address is not in this block's shared memory");
}

unsigned shuffle(Wait kind, unsigned word, unsigned source_lane) {
  Lane& lane = Grid::lane();
  lane.offered_word = word;
  lane.source_lane = source_lane % kWarpSize;
  Grid::suspend(kind);
  return lane.received_word;
}

}  // namespace

namespace runtime {

int thread_index() { return Grid::lane().thread_index; }
int block_size() { return Grid::running().launch().block_size; }
unsigned block_index() { return Grid::lane().block->index; }
unsigned grid_size() { return Grid::running().launch().grid_size; }

void* shared_object(const void* key, Size bytes) {
  return find_or_make_shared(*Grid::lane().block, key, bytes);
}

void* dynamic_shared() {
  return shared_object(&kDynamicKey, Grid::running().launch().shared_bytes);
}

void sync_warp() { Grid::suspend(Wait::kSyncWarp); }
void sync_block(const char* file, int line) { Grid::running().sync_block({file, line}); }

unsigned shuffle_word(unsigned word, int source_lane) {
  return shuffle(Wait::kShuffle, word, source_lane);
}
unsigned shuffle_word_xor(unsigned word, int lane_mask) {
  return shuffle(Wait::kShuffleXor, word,
                 static_cast<unsigned>(thread_index()) ^ static_cast<unsigned>(lane_mask));
}

void cluster_arrive() { Grid::running().cluster_arrive(); }
void cluster_wait() { Grid::running().cluster_wait(); }

void* cluster_address(const void* mine, int rank) {
  Block& self = *Grid::lane().block;
  const auto refuse = [rank](const char* reason) {
    fault(Code::kIllegalAddress, "map_shared_rank of rank " + std::to_string(rank) + reason);
  };
  if (rank < 0 || rank >= std::ssize(self.cluster->blocks)) refuse(", outside the cluster");
  Block& other = self.cluster->blocks[rank];
  if (&other != &self && !self.passed_cluster_barrier) refuse(", which may not have started");
  if (other.live_threads == 0) refuse(", which has exited");

  const SharedObject& object = shared_object_at(mine);
  const std::ptrdiff_t offset = static_cast<const std::byte*>(mine) - object.buffer.data();
  return find_or_make_shared(other, object.key, object.buffer.size()) + offset;
}

void defer_copy(void* to_shared, const void* value, Size bytes) {
  shared_object_at(to_shared);
  PendingCopy& copy = Grid::lane().copies.emplace_back();
  copy.target = to_shared;
  copy.size = bytes;
  std::memcpy(copy.bytes.data(), value, bytes);
}

void wait_for_copies() {
  for (const PendingCopy& copy : Grid::lane().copies) {
    std::memcpy(copy.target, copy.bytes.data(), copy.size);
  }
  Grid::lane().copies.clear();
}

void check_prefetch(const void* first, int vectors) {
  if (reinterpret_cast<std::uintptr_t>(first) % kVectorBytes != 0) {
    fault(Code::kMisalignedAddress, "prefetch of a misaligned address");
  }
  if (vectors < 0 || !is_addressable(first, vectors * kVectorBytes)) {
    fault(Code::kIllegalAddress, "prefetch out of bounds");
  }
}

void yield(Yield reason) { Grid::running().yield(reason); }
void trap(const char* reason) { fault(Code::kLaunchFailed, reason); }

}  // namespace runtime

// Kernels built with -fsanitize=alignment call this, with a record that begins with the site. It
// takes the place of the sanitizer's runtime, so that the launch fails as it does on a GPU.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] void __ubsan_handle_type_mismatch_v1_abort(void* record,
                                                                                     void*) {
  fault(Code::kMisalignedAddress, "misaligned access at " + static_cast<Site*>(record)->text());
}

}  // namespace monofold::emulator
