// The threads' side of a grid: how they start, wait for each other and end. As on a GPU, a block or
// cluster barrier does not wait for threads that have exited.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "machine/grid.hpp"

namespace monofold::emulator {

void Grid::thread_main() {
  Grid& grid = running();
  grid.launch_.kernel->run(grid.launch_.arguments);
  grid.exit_thread();
  suspend(Wait::kExited);
  std::abort();  // Nothing resumes it.
}

void Grid::exit_thread() {
  Block& block = *lane().block;
  Cluster& cluster = *block.cluster;
  made_progress_ = true;
  --block.live_threads;
  --cluster.live_threads;
  release_block_barrier_if_complete(block);
  if (lane().cluster_arrivals == cluster.completed_barriers) count_cluster_arrival(cluster);
}

void Grid::fault(Code code, const std::string& message) {
  fault_ = Error{code, "block " + std::to_string(lane().block->index) + ", thread " +
                           std::to_string(lane().thread_index) + ": " + message};
  lane().fibre.switch_to(scheduler_.fibre);
  std::abort();  // Nothing resumes it.
}

// A loop may read an atomic often and still be working, but one that backs off is only waiting.
void Grid::yield(Yield reason) {
  made_progress_ |= reason == Yield::kChangedMemory;
  frustration_ = std::max(frustration_, reason == Yield::kBackedOff ? 100 : 1);
  end_turn_ = true;
  suspend(Wait::kNothing);
}

void Grid::wake(Block& block, Wait wait) {
  for (const auto& warp : block.warps) {
    for (Lane& waiter : warp->lanes) {
      if (waiter.wait != wait) continue;
      waiter.wait = Wait::kNothing;
      make_runnable(*warp);
    }
  }
}

// ---- Block barriers

void Grid::sync_block(Site site) {
  if (is_dropped(site)) return;
  Block& block = *lane().block;
  if (block.threads_at_barrier++ > 0 && block.barrier != site) {
    fault(Code::kLaunchFailed, "divergent barrier: it reached sync_block at " + site.text() +
                                   " while other threads wait at " + block.barrier.text());
  }
  block.barrier = site;
  lane().wait = Wait::kSyncBlock;
  release_block_barrier_if_complete(block);
  // The last thread to arrive stops too, or it would always be the first to go on.
  suspend(lane().wait);
}

void Grid::release_block_barrier_if_complete(Block& block) {
  if (block.threads_at_barrier == 0 || block.threads_at_barrier < block.live_threads) return;
  block.threads_at_barrier = 0;
  wake(block, Wait::kSyncBlock);
  end_turn_ = true;
}

bool Grid::is_dropped(Site barrier) {
  if (launch_.dropped_barrier <= 0) return false;
  const auto dropped = static_cast<std::size_t>(launch_.dropped_barrier);
  if (barriers_reached_.size() < dropped &&
      std::ranges::find(barriers_reached_, barrier) == barriers_reached_.end()) {
    barriers_reached_.push_back(barrier);
    if (barriers_reached_.size() == dropped) {
      std::fprintf(stderr, "emulator: dropping the barrier at %s\n", barrier.text().c_str());
    }
  }
  return barriers_reached_.size() == dropped && barriers_reached_.back() == barrier;
}

// ---- Cluster barriers

void Grid::cluster_arrive() {
  if (lane().cluster_arrivals++ != lane().cluster_waits) {
    fault(Code::kLaunchFailed, "two calls of cluster_arrive with no cluster_wait between them");
  }
  count_cluster_arrival(*lane().block->cluster);
  // The other blocks may run on from here, and even exit.
  end_turn_ = true;
  suspend(Wait::kNothing);
}

void Grid::cluster_wait() {
  Lane& self = lane();
  if (++self.cluster_waits != self.cluster_arrivals) {
    fault(Code::kLaunchFailed, "cluster_wait with no cluster_arrive before it");
  }
  if (self.block->cluster->completed_barriers < self.cluster_waits) suspend(Wait::kClusterWait);
  self.block->passed_cluster_barrier = true;
}

void Grid::count_cluster_arrival(Cluster& cluster) {
  if (--cluster.missing_arrivals > 0 || cluster.live_threads == 0) return;
  ++cluster.completed_barriers;
  cluster.missing_arrivals = cluster.live_threads;
  for (Block& block : cluster.blocks) wake(block, Wait::kClusterWait);
}

}  // namespace monofold::emulator
