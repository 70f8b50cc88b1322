// The softmax of long contiguous rows. A block copies a row to shared memory, folds it there and
// writes the results, so the row is read once. A longer row is shared by the blocks of a cluster.
// One that is longer still has been folded by a reduction, and any number of blocks take it.
#pragma once

#include <monofold/detail/device/copy_lines.cuh>
#include <monofold/detail/device/row_source.cuh>
#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/softmax/output.cuh>
#include <monofold/detail/softmax/tilings.hpp>

namespace monofold::detail::cuda {

template <class Job, class Form, StatesFrom States, int Run, bool Shifted, int LaneChunks>
struct SoftmaxRows {
  using Arguments = KernelArguments<SoftmaxRowsTiling, Job::kOperands>;
  static constexpr int kMaxThreads = kSoftmaxRowThreads;
  static constexpr int kMinBlocks = 2;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    if constexpr (States == StatesFrom::cluster) cluster_arrive_relaxed();
    const SoftmaxRowsTiling& tiling = call.tiling;
    const Layout& layout = call.arrays.layout;
    const auto block = static_cast<int>(block_index());
    const int row = States == StatesFrom::block ? block : block / tiling.parts;
    const int part = States == StatesFrom::block ? 0 : block % tiling.parts;
    const int part_length = tiling.part_chunks * kChunk;
    const int64_t first = int64_t{part} * part_length;
    const auto count = static_cast<int>(min<int64_t>(part_length, layout.folded.count - first));

    const Operand& input = call.arrays.operands[0];
    const char* from = input.sequence(layout, row) + first * kSize;
    char* stage = reinterpret_cast<char*>(dynamic_shared()) + tiling.stage_at;
    start_copying_span(stage, input, from, count * kSize);
    if constexpr (Shifted) stage += misalignment(from);

    Normalizer<Wide> normalizer{};
    if constexpr (States == StatesFrom::scratch) {
      normalizer = Form::normalizer(static_cast<const State*>(call.scratch.plain)[row]);
    }
    wait_for_copies();
    sync_block();
    if constexpr (States != StatesFrom::scratch) {
      share_totals_of_chunks(tiling, stage, count, part);
      normalizer = fold_totals(tiling.row_chunks);
    }

    char* to = call.arrays.operands[1].sequence(layout, row) + first * sizeof(typename Output::Out);
    Output::store_span(to, stage, count, [&](int /*i*/) { return normalizer; });
  }

 private:
  using Op = typename Job::Op;
  using State = typename Job::State;
  using Output = SoftmaxOutput<Job, Form>;
  using In = typename Output::In;
  using Wide = typename Output::Wide;
  static constexpr int kSize = sizeof(In);
  static constexpr int kChunk = kWarpSize * Run;

  // One for each chunk of the whole row.
  MONOFOLD_DEVICE static State* totals() { return reinterpret_cast<State*>(dynamic_shared()); }

  // Padding with -inf changes no bit, so a ragged chunk needs no fold of its own.
  MONOFOLD_DEVICE static State fold_chunk(const char* chunk, int count) {
    ContiguousRun<In, Run, Shifted> run;
    run.fetch_from_shared(chunk + lane_index() * Run * kSize);
    run.realign();
    Array<Wide, Run> inputs;
    MONOFOLD_UNROLL
    for (int i = 0; i < Run; ++i) inputs[i] = Output::widened(run[i]);
    if (count < kChunk) [[unlikely]] {
      const int mine = count - lane_index() * Run;
      MONOFOLD_UNROLL
      for (int i = 0; i < Run; ++i) inputs[i] = i < mine ? inputs[i] : lowest<Wide>();
    }
    return fold_lanes(Op{}, fold_run(Op{}, inputs, Run, 0), kWarpSize);
  }

  // Afterwards every block of the row has the totals of all its chunks.
  MONOFOLD_DEVICE static void share_totals_of_chunks(const SoftmaxRowsTiling& tiling,
                                                     const char* stage, int count, int part) {
    State* ours = totals() + part * tiling.part_chunks;
    if constexpr (States == StatesFrom::cluster) cluster_wait();  // all its blocks are running
    const int warps = block_size() / kWarpSize;
    MONOFOLD_NO_UNROLL
    for (int chunk = shuffle(warp_index(), 0); chunk * kChunk < count; chunk += warps) {
      const State total = fold_chunk(stage + chunk * kChunk * kSize, count - chunk * kChunk);
      if constexpr (States == StatesFrom::cluster) {
        const State first_lanes = shuffle(total, 0);
        if (lane_index() < tiling.parts.value())
          *map_shared_rank(ours + chunk, lane_index()) = first_lanes;
      } else {
        if (lane_index() == 0) ours[chunk] = total;
      }
    }
    if constexpr (States == StatesFrom::cluster) {
      cluster_arrive();
      cluster_wait();
    } else {
      sync_block();
    }
  }

  MONOFOLD_DEVICE static Normalizer<Wide> fold_totals(int chunks) {
    auto& normalizer = shared<Normalizer<Wide>>();
    if (warp_index() == 0) {
      const Op op{};
      State total = fold_unrolled<LaneChunks>(op, LaneChunks, [&](int i) {
        const int chunk = lane_index() * LaneChunks + i;
        return chunk < chunks ? totals()[chunk] : op.identity();
      });
      MONOFOLD_NO_UNROLL
      for (int distance = 1; distance * LaneChunks < chunks; distance *= 2) {
        total = op.combine(total, shuffle_xor(total, distance));
      }
      if (lane_index() == 0) normalizer = Form::normalizer(total);
    }
    sync_block();
    return normalizer;
  }
};

}  // namespace monofold::detail::cuda
