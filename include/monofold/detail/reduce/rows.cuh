// Reduces rows: sequences whose own elements are the nearest in memory. A whole array is one row.
#pragma once

#include <monofold/detail/device/block.cuh>
#include <monofold/detail/device/job.cuh>
#include <monofold/detail/device/mailbox.cuh>
#include <monofold/detail/device/row_source.cuh>
#include <monofold/detail/reduce/tilings.hpp>

namespace monofold::detail::cuda {

template <class Job, RowOf What, RowScope Scope, int Lanes, int Run, int Unroll, bool Exchanges>
struct ReduceRows {
  using Arguments = KernelArguments<RowsTiling, Job::kOperands>;
  using Op = typename Job::Op;
  using State = typename Job::State;
  static constexpr int kMaxThreads = kReduceThreads;
  // A long run of wide states would spill.
  static constexpr bool kNeedsRegisters =
      Run > 16 && (Exchanges || (!AnyOrder<Op> && !IsRescued<Op> && sizeof(State) > 8));
  static constexpr int kMinBlocks = ceil_div(kNeedsRegisters ? 3 : 4, Job::kBlockShare);

  // The first step of each warp, or of each group of lanes.
  MONOFOLD_DEVICE static void prefetch(const Arguments& call)
    requires(What == RowOf::elements)
  {
    const auto [row, part] = place(call);
    const int64_t first =
        Scope == RowScope::lanes
            ? 0
            : (part * int64_t{block_size() / kWarpSize} + warp_index()) * call.tiling.warp_length;
    const auto count =
        static_cast<int>(clamp<int64_t>(call.tiling.length - first, 0, Lanes * Run * Unroll));
    if (lane_index() % Lanes == 0 && row < call.arrays.layout.kept.count) {
      source(call, row).prefetch(first, count);
    }
  }

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    if constexpr (Scope == RowScope::lanes) {
      fold_whole_rows(call);
    } else {
      fold_part_of_row(call);
    }
  }

 private:
  struct ClusterTotals {
    State of[kMaxClusterSize];
  };

  struct Place {
    int64_t row;
    int part;
  };

  MONOFOLD_DEVICE static Place place(const Arguments& call) {
    const auto block = static_cast<int>(block_index());
    if constexpr (Scope == RowScope::lanes) {
      return {
          static_cast<int64_t>((uint64_t{block_index()} * block_size() + thread_index()) / Lanes),
          0};
    } else if constexpr (Scope == RowScope::block) {
      return {block, 0};
    } else {
      return {block / call.tiling.parts, block % call.tiling.parts};
    }
  }

  MONOFOLD_DEVICE static auto source(const Arguments& call, int64_t row) {
    if constexpr (What == RowOf::totals) {
      const bool across = call.tiling.has_totals_across;
      return StoredStates<Op>{
          call.arrays.parameters.template as<Op>(),
          static_cast<const State*>(call.scratch.plain) + row * (across ? 1 : call.tiling.length),
          across ? call.arrays.layout.kept.count : 1};
    } else {
      return RowSource<Job, Run, What == RowOf::spans, Exchanges>(call.arrays, row);
    }
  }

  MONOFOLD_DEVICE static void fold_whole_rows(const Arguments& call) {
    const Layout& layout = call.arrays.layout;
    const int64_t row = place(call).row;
    // Lanes past the last row fold it again, since every lane takes part in a shuffle.
    const State total = fold_plain_first<Lanes, Unroll>(
        call.arrays.parameters.template as<Op>(), source(call, min(row, layout.kept.count - 1)), 0,
        call.tiling.length);
    if (lane_index() % Lanes == 0 && row < layout.kept.count) Job::store(call.arrays, row, total);
  }

  MONOFOLD_DEVICE static void fold_part_of_row(const Arguments& call) {
    if constexpr (Scope == RowScope::cluster) cluster_arrive_relaxed();
    const Op& op = call.arrays.parameters.template as<Op>();
    const auto [row, part] = place(call);
    const int64_t part_length = call.tiling.warp_length * (block_size() / kWarpSize);
    const int64_t first = part * part_length;

    State total = fold_with_block<Unroll>(op, source(call, row), first,
                                          min(part_length, call.tiling.length - first),
                                          call.tiling.warp_length);
    bool has_total = true;
    if constexpr (Scope == RowScope::cluster) has_total = gather_in_cluster(call, part, total);
    if constexpr (Scope == RowScope::grid) has_total = gather_in_last_block(call, row, part, total);
    if (has_total && thread_index() == 0) Job::store(call.arrays, row, total);
  }

  MONOFOLD_DEVICE static bool gather_in_cluster(const Arguments& call, int part, State& total) {
    auto& totals = shared<ClusterTotals>();
    cluster_wait();  // block 0 is running, so its shared memory exists
    if (thread_index() == 0) map_shared_rank(&totals, 0)->of[part] = total;
    cluster_arrive();
    cluster_wait();
    if (part != 0 || warp_index() != 0) return false;
    if (lane_index() < call.tiling.parts.value()) total = totals.of[lane_index()];
    total = fold_warp<kMaxClusterSize>(call.arrays.parameters.template as<Op>(), total,
                                       call.tiling.parts.value());
    return true;
  }

  // Folds the parts' totals up a tree. Each node has up to kReduceThreads children, and is folded
  // by the block of its last child. True in the block that gets the result.
  MONOFOLD_DEVICE static bool gather_in_last_block(const Arguments& call, int64_t row, int part,
                                                   State& total) {
    const Op& op = call.arrays.parameters.template as<Op>();
    int count = call.tiling.parts.value();
    auto boxes = Mailboxes<Op>{reinterpret_cast<uint64_t*>(call.scratch.tickets)}.from(
        row * call.tiling.mailboxes);
    MONOFOLD_NO_UNROLL
    while (count > 1) {
      if (thread_index() == 0) boxes.send(part, total);
      const int first = part & -kReduceThreads;
      if (part + 1 != min(first + kReduceThreads, count)) return false;
      sync_block();
      total = fold_with_block<1>(op, boxes, first, part + 1 - first, kWarpSize);
      boxes = boxes.from(count);
      part /= kReduceThreads;
      count = ceil_div(count, kReduceThreads);
    }
    return true;
  }
};

}  // namespace monofold::detail::cuda
