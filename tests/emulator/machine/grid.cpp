// The scheduler's side of a grid: which blocks are resident, and which warp runs next.
#include "machine/grid.hpp"

#include <algorithm>
#include <utility>

namespace monofold::emulator {
namespace {

// A stack and its guard are two mappings, of which Linux allows a process 65,530.
constexpr int kMaxResidentThreads = 16384;

// A block that has polled this much, while nothing changed, is waiting in vain.
constexpr int kMaxFrustration = 1'000'000;

// Warps are kept for their stacks, and never destroyed: a launch may follow static destructors.
std::vector<std::unique_ptr<Warp>>& idle_warps() {
  static auto* const warps = new std::vector<std::unique_ptr<Warp>>;
  return *warps;
}

std::unique_ptr<Warp> take_warp() {
  if (idle_warps().empty()) return std::make_unique<Warp>();
  std::unique_ptr<Warp> warp = std::move(idle_warps().back());
  idle_warps().pop_back();
  return warp;
}

void release_warps(Block& block) {
  for (auto& warp : block.warps) idle_warps().push_back(std::move(warp));
  block.warps.clear();
}

std::string describe(const Lane& lane) {
  const std::string thread = "thread " + std::to_string(lane.thread_index);
  switch (lane.wait) {
    case Wait::kNothing:
      return thread + " is polling";
    case Wait::kShuffle:
      return thread + " waits in shuffle_word";
    case Wait::kShuffleXor:
      return thread + " waits in shuffle_word_xor";
    case Wait::kSyncWarp:
      return thread + " waits in sync_warp";
    case Wait::kSyncBlock:
      return thread + " waits in sync_block at " + lane.block->barrier.text();
    case Wait::kClusterWait:
      return thread + " waits in cluster_wait";
    case Wait::kExited:
      break;
  }
  return thread + " has exited";
}

constexpr unsigned bit(Wait wait) { return 1U << static_cast<unsigned>(wait); }

// Completes the warp operation that all lanes have reached, if there is one. Returns whether any
// lane can run.
bool settle(Warp& warp) {
  constexpr unsigned kWarpOperations =
      bit(Wait::kShuffle) | bit(Wait::kShuffleXor) | bit(Wait::kSyncWarp);
  unsigned waits = 0;
  for (const Lane& lane : warp.lanes) waits |= bit(lane.wait);
  if ((waits & bit(Wait::kNothing)) != 0) return true;
  // Lanes in a cluster barrier may yet join the others.
  if ((waits & kWarpOperations) == 0 || (waits & bit(Wait::kClusterWait)) != 0) return false;

  const Lane& first = warp.lanes[0];
  if (waits != bit(first.wait)) {
    const Lane& other =
        *std::ranges::find_if(warp.lanes, [&](const Lane& l) { return l.wait != first.wait; });
    throw Error{Code::kLaunchFailed, "block " + std::to_string(first.block->index) +
                                         ": divergent warp: " + describe(first) + ", but " +
                                         describe(other)};
  }
  for (Lane& lane : warp.lanes) {
    lane.received_word = warp.lanes[lane.source_lane].offered_word;
    lane.wait = Wait::kNothing;
  }
  return true;
}

}  // namespace

Grid::Grid(const Launch& launch) : launch_(launch), random_(launch.seed) { running_grid = this; }

Grid::~Grid() {
  for (Cluster& cluster : clusters_) {
    for (Block& block : cluster.blocks) release_warps(block);
  }
  running_grid = nullptr;
}

void Grid::run() {
  admit_clusters();
  while (!runnable_.empty()) {
    const std::size_t slot = random_() % runnable_.size();
    Warp& warp = *runnable_[slot];
    Block& block = *warp.lanes[0].block;
    if (!run_turn(warp)) {
      warp.is_runnable = false;
      runnable_[slot] = runnable_.back();
      runnable_.pop_back();
    }
    watch_for_stall(block);
    if (block.live_threads == 0) retire_block(block);
  }
  if (!clusters_.empty()) throw deadlock();
}

// Keeps as many blocks resident as the kernel's launch bounds promise, and no more.
void Grid::admit_clusters() {
  const int blocks = std::min(launch_.multiprocessors * std::max(launch_.kernel->min_blocks, 1),
                              kMaxResidentThreads / launch_.block_size);
  const int capacity = std::max(blocks / launch_.cluster_size, 1);
  while (next_block_ < launch_.grid_size && std::ssize(clusters_) < capacity) {
    Cluster& cluster = clusters_.emplace_back();
    cluster.blocks.resize(launch_.cluster_size);
    cluster.live_threads = cluster.missing_arrivals = launch_.cluster_size * launch_.block_size;
    for (Block& block : cluster.blocks) {
      block.cluster = &cluster;
      block.index = next_block_++;
      start_block(block);
    }
  }
}

void Grid::start_block(Block& block) {
  while (block.live_threads < launch_.block_size) {
    Warp& warp = *block.warps.emplace_back(take_warp());
    for (int i = 0; i < kWarpSize; ++i) {
      Lane& lane = warp.lanes[i];
      lane.fibre = Fibre(warp.stacks.top(i), thread_main);
      lane.block = &block;
      lane.thread_index = block.live_threads++;
      lane.wait = Wait::kNothing;
      lane.cluster_arrivals = lane.cluster_waits = 0;
      lane.copies.clear();
    }
    warp.is_runnable = false;
    make_runnable(warp);
  }
}

void Grid::retire_block(Block& block) {
  release_warps(block);
  block.shared.clear();
  if (block.cluster->live_threads > 0) return;
  clusters_.remove_if([](const Cluster& cluster) { return cluster.live_threads == 0; });
  admit_clusters();
}

void Grid::make_runnable(Warp& warp) {
  if (!std::exchange(warp.is_runnable, true)) runnable_.push_back(&warp);
}

// Turns last from 1 to 2,048 rounds: short ones interleave warps finely, and long ones let a warp
// get as far ahead as barriers allow. Returns whether the warp can run on.
bool Grid::run_turn(Warp& warp) {
  end_turn_ = made_progress_ = false;
  frustration_ = 0;
  for (unsigned rounds = 1U << (random_() % 12); rounds > 0 && !end_turn_; --rounds) {
    run_round(warp);
    if (fault_) throw Error(*fault_);
    if (!settle(warp)) return false;
  }
  return true;
}

void Grid::run_round(Warp& warp) {
  // An odd stride from any start visits every lane once.
  const std::uint64_t bits = random_();
  const unsigned start = bits % kWarpSize;
  const unsigned stride = (bits / kWarpSize % kWarpSize) | 1U;
  running_lane = &scheduler_;
  for (unsigned i = 0; i < kWarpSize; ++i) {
    Lane& lane = warp.lanes[(start + i * stride) % kWarpSize];
    if (lane.wait == Wait::kNothing) lane.next = std::exchange(running_lane, &lane);
  }
  scheduler_.fibre.switch_to(running_lane->fibre);
}

// Threads that spin are always runnable, so their deadlock shows only as polling without end.
void Grid::watch_for_stall(Block& block) {
  if (made_progress_) {
    for (Cluster& cluster : clusters_) {
      for (Block& resident : cluster.blocks) resident.frustration = 0;
    }
    return;
  }
  block.frustration = std::min(block.frustration + frustration_, kMaxFrustration);
  const auto is_stalled = [](const Warp* warp) {
    return warp->lanes[0].block->frustration == kMaxFrustration;
  };
  if (std::ranges::all_of(runnable_, is_stalled)) throw deadlock();
}

// Names one thread for each thing that a block waits for.
Error Grid::deadlock() const {
  std::string message = "deadlock";
  for (const Cluster& cluster : clusters_) {
    for (const Block& block : cluster.blocks) {
      unsigned named = bit(Wait::kExited);
      for (const auto& warp : block.warps) {
        for (const Lane& lane : warp->lanes) {
          if ((named & bit(lane.wait)) != 0) continue;
          named |= bit(lane.wait);
          message += "\n  block " + std::to_string(block.index) + ": " + describe(lane);
        }
      }
    }
  }
  return {Code::kLaunchTimeout, message};
}

}  // namespace monofold::emulator
