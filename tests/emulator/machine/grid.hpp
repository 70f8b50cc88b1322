// Runs one launch: a fibre a thread, interleaved in seeded random order.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "device/runtime.hpp"
#include "error.hpp"
#include "machine/threads.hpp"

namespace monofold::emulator {

struct Launch {
  const KernelDescriptor* kernel;
  const void* arguments;
  unsigned grid_size;
  int block_size;
  int cluster_size;
  int multiprocessors;
  std::size_t shared_bytes;  // dynamic
  std::size_t shared_limit;  // for static and dynamic together
  std::uint64_t seed = 0;
  int dropped_barrier = 0;  // Counts sync_block() call sites from 1, as they are reached.
};

// The scheduler gives a random warp a turn of random length. A turn is made of rounds, in each of
// which the warp's ready lanes run one after another, in a new order, until each has to wait.
// Only one grid may exist at a time.
class Grid {
 public:
  explicit Grid(const Launch& launch);
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;
  ~Grid();

  // Throws an Error if a thread faults or the threads cannot all finish.
  void run();

  // ---- The rest is for kernel threads.

  static Grid& running() { return *running_grid; }
  static Lane& lane() { return *running_lane; }
  [[nodiscard]] const Launch& launch() const { return launch_; }

  // Returns in a later round, once `wait` is over.
  static void suspend(Wait wait) {
    Lane& self = *running_lane;
    self.wait = wait;
    running_lane = self.next;
    self.fibre.switch_to(self.next->fibre);
  }

  void yield(Yield reason);
  void sync_block(Site site);
  void cluster_arrive();
  void cluster_wait();

  // Ends the launch.
  [[noreturn]] void fault(Code code, const std::string& message);

 private:
  [[noreturn]] static void thread_main();
  void exit_thread();
  bool is_dropped(Site barrier);
  void release_block_barrier_if_complete(Block& block);
  void count_cluster_arrival(Cluster& cluster);
  void wake(Block& block, Wait wait);

  void admit_clusters();
  void start_block(Block& block);
  void retire_block(Block& block);
  void make_runnable(Warp& warp);
  bool run_turn(Warp& warp);
  void run_round(Warp& warp);
  void watch_for_stall(Block& block);
  [[nodiscard]] Error deadlock() const;

  static inline Grid* running_grid = nullptr;
  static inline Lane* running_lane = nullptr;

  Launch launch_;
  std::mt19937_64 random_;
  std::list<Cluster> clusters_;
  std::vector<Warp*> runnable_;
  unsigned next_block_ = 0;
  Lane scheduler_;  // Follows the last lane of every round.
  std::optional<Error> fault_;
  std::vector<Site> barriers_reached_;

  // What happened in the current turn.
  bool end_turn_ = false;
  bool made_progress_ = false;
  int frustration_ = 0;
};

}  // namespace monofold::emulator
