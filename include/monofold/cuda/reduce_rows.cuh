// Reduces rows: sequences whose own elements are the nearest in memory. A whole array is one row.
#pragma once

#include <monofold/cuda/block.cuh>
#include <monofold/cuda/job.cuh>
#include <monofold/cuda/row_source.cuh>
#include <monofold/plan/reduce_tilings.hpp>

namespace monofold::detail::cuda {

template <class Job, Team Who, int Lanes, int Run, int Unroll>
struct ReduceRows {
  using Arguments = KernelArguments<RowsTiling, Job::kOperands>;
  using Op = typename Job::Op;
  using State = typename Job::State;
  static constexpr int kMaxThreads = kReduceThreads;
  static constexpr int kMinBlocks = 4;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    if constexpr (Who == Team::lanes) {
      fold_whole_rows(call);
    } else {
      fold_part_of_row(call);
    }
  }

 private:
  struct ClusterTotals {
    State of[kMaxClusterSize];
  };

  MONOFOLD_DEVICE static void fold_whole_rows(const Arguments& call) {
    const Layout& layout = call.arrays.layout;
    const uint64_t thread = uint64_t{block_index()} * block_size() + thread_index();
    const auto row = static_cast<int64_t>(thread / Lanes);
    // Lanes past the last row fold it again, since every lane takes part in a shuffle.
    const RowSource<Job, Run> source(call.arrays, min(row, layout.kept.count - 1));
    const State total = fold_with_lanes<Lanes, Unroll>(call.arrays.parameters.template as<Op>(),
                                                       source, 0, layout.folded.count);
    if (thread % Lanes == 0 && row < layout.kept.count) Job::store(call.arrays, row, total);
  }

  MONOFOLD_DEVICE static void fold_part_of_row(const Arguments& call) {
    if constexpr (Who == Team::cluster) cluster_arrive_relaxed();
    const Op& op = call.arrays.parameters.template as<Op>();
    const auto parts = static_cast<uint32_t>(Who == Team::block ? 1 : call.tiling.parts);
    const uint32_t row = block_index() / parts;
    const auto part = static_cast<int>(block_index() % parts);
    const int64_t part_length = call.tiling.warp_length * (block_size() / kWarpSize);
    const int64_t first = part * part_length;

    State total = fold_with_block<Unroll>(op, RowSource<Job, Run>(call.arrays, row), first,
                                          min(part_length, call.arrays.layout.folded.count - first),
                                          call.tiling.warp_length);
    bool has_total = true;
    if constexpr (Who == Team::cluster) has_total = gather_in_cluster(call, part, total);
    if constexpr (Who == Team::grid) has_total = gather_in_last_block(call, row, part, total);
    if (has_total && thread_index() == 0) Job::store(call.arrays, row, total);
  }

  MONOFOLD_DEVICE static bool gather_in_cluster(const Arguments& call, int part, State& total) {
    auto& totals = shared<ClusterTotals>();
    cluster_wait();  // block 0 is running, so its shared memory exists
    if (thread_index() == 0) cluster_twin(&totals, 0)->of[part] = total;
    cluster_arrive();
    cluster_wait();
    if (part != 0 || warp_index() != 0) return false;
    if (lane_index() < call.tiling.parts) total = totals.of[lane_index()];
    total = fold_lanes<kMaxClusterSize>(call.arrays.parameters.template as<Op>(), total,
                                        call.tiling.parts);
    return true;
  }

  MONOFOLD_DEVICE static bool gather_in_last_block(const Arguments& call, int64_t row, int part,
                                                   State& total) {
    const Op& op = call.arrays.parameters.template as<Op>();
    int count = call.tiling.parts;
    const int groups = gather_groups(count);
    State* totals = static_cast<State*>(call.scratch.plain) + row * (count + groups);
    uint32_t* tickets = call.scratch.tickets + row * groups;
    MONOFOLD_NO_UNROLL
    while (count > 1) {
      if (thread_index() == 0) totals[part] = total;
      part /= kGatherGroup;
      const int members = min(kGatherGroup, count - part * kGatherGroup);
      if (!is_last_block(tickets + part, members)) return false;
      total = fold_with_block<1>(op, StoredStates<Op>{op, totals}, part * kGatherGroup, members,
                                 kGatherGroup * kWarpSize / kReduceThreads);
      totals += count;
      count = ceil_div(count, kGatherGroup);
      tickets += count;
    }
    return true;
  }
};

}  // namespace monofold::detail::cuda
