// Scans long rows, or a chunk of a longer one, in one pass. Tiles are aligned with the whole
// sequence, so a chunk's first tile may lack its start as its last may lack its end.
#pragma once

#include <monofold/detail/device/job.cuh>
#include <monofold/detail/scan/look_back.cuh>
#include <monofold/detail/scan/stage.cuh>

namespace monofold::detail::cuda {

template <class Job, int Warps, int Run, int Runs, bool Chunked, bool Exclusive, int Blocks>
struct ScanRows {
  using Arguments = KernelArguments<ScanRowsTiling, Job::kOperands>;
  static constexpr int kMaxThreads = Warps * kWarpSize;
  static constexpr int kMinBlocks = clamp(kThreadsPerMultiprocessor / kMaxThreads, 1, Blocks);

  // Prefetches only a large input's first tiles. If every block found its data in L2, they would
  // run in lockstep and stall together.
  MONOFOLD_DEVICE static void prefetch(const Arguments& call)
    requires(Runs == 1 || Chunked)
  {
    const auto block = static_cast<int>(block_index());
    if (thread_index() != 0 || (Runs > 1 && block >= call.tiling.head_tiles)) return;
    prefetch_tile(call, block);
    if (Runs > 1 && call.tiling.tiles.value() > 1) prefetch_slots(call, block);
  }

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const Op& op = call.arrays.parameters.template as<Op>();
    auto& memory = shared<Shared>();
    Stage& stage = memory.stages[warp_index()];
    const int64_t begin = Chunked ? call.arrays.layout.first_index : 0;
    const int64_t count = call.arrays.layout.folded.count;
    const int64_t first_tile = begin >> kTileHeight;
    const int tiles = call.tiling.tiles.value();
    const int row = static_cast<int>(block_index()) / call.tiling.tiles;
    const int64_t tile = first_tile + (static_cast<int>(block_index()) - row * tiles);
    const int64_t readable = count - (Exclusive ? 1 : 0);
    const int64_t warp_position = (tile << kTileHeight) + warp_index() * Stage::kLength;
    const Span span{warp_position + lane_index() * Stage::kLaneLength, begin, begin + count};
    const int carried_row = Chunked ? row : 0;
    const Ends ends{static_cast<const State*>(call.tiling.carry_in) + carried_row,
                    static_cast<State*>(call.tiling.carry_out) + carried_row,
                    call.arrays.layout.kept.count, begin,
                    tile - first_tile == tiles - 1 ? span.end : Ends::kNowhere};

    // Stale shared memory past the row's end could push a plain run out of its bounds.
    if (kHasPlainRuns && warp_position + Stage::kLength > readable) stage.clear();
    stage.start_loading(call.arrays, row, warp_position - begin, readable);
    if (thread_index() == 0) {
      // With its data in L2, a tile's load takes an even time, and tiles seldom wait for each
      // other.
      const uint32_t later = block_index() + call.tiling.prefetch_tiles;
      if (later > block_index() && later < grid_size()) {
        prefetch_tile(call, static_cast<int>(later));
        if (tiles > 1) prefetch_slots(call, static_cast<int>(later));
      }
      if (tiles > 1) memory.tag = read_launch_tag(call.scratch.tagged);
    }
    wait_for_copies();
    sync_warp();

    // Upsweep: from elements to runs, lanes, warps and tiles.
    const auto run_totals = totals_of_runs<State, Runs>([&](int run) {
      if constexpr (kHasPlainRuns) {
        return op.fold_run(stage.read_run(call.arrays.parameters, run), Run,
                           span.position + run * Run);
      } else {
        return scan_run(call, stage, run, span, ends)[Run - 1];
      }
    });
    ThreadSiblings<Op, Runs> run_siblings;
    LaneSiblings<Op, kWarpHeight - kLaneHeight> lane_siblings;
    State total = run_siblings.sweep(op, run_totals, ends, kRunHeight, span.position);
    if constexpr (kHasPlainRuns) {
      total = memory.block_siblings.sweep(op, total);
    } else {
      total = lane_siblings.sweep(op, total, ends, kLaneHeight, span.position);
      if (lane_index() == 0) memory.warp_totals[warp_index()] = total;
      sync_block();

      if (warp_index() == 0) {
        const int warp = lane_index() % Warps;
        LaneSiblings<Op, kTileHeight - kWarpHeight> found;
        total = found.sweep(op, memory.warp_totals[warp], ends, kWarpHeight,
                            warp_position + warp * Stage::kLength);
        if (lane_index() < Warps) found.list(memory.warp_siblings[warp]);
      }
    }
    const LookBack<Op, kTileHeight> look_back{slots_of(call, row, tiles > 1 ? memory.tag : 0),
                                              tiles, first_tile, tile};
    look_back.template find_siblings<Warps>(op, total, ends, memory.tile_siblings);
    sync_block();
    if (thread_index() == 0 && tiles > 1 && tile - first_tile == tiles - 1) {
      retire_launch_tag(call.scratch.tagged, memory.tag,
                        static_cast<int>(grid_size()) / call.tiling.tiles);
    }
    if (warp_position >= begin + count + (Chunked ? 1 : 0)) return;

    // Downsweep: every element is combined with its left siblings, lowest first.
    const auto for_each_above_thread = [&](const auto& visit) {
      if constexpr (kHasPlainRuns) {
        const State* later = memory.tile_siblings;
        int y = thread_index();
        MONOFOLD_NO_UNROLL
        for (int left = count_ones(y) + count_ones(tile); left > 0; --left, y &= y - 1) {
          visit(y != 0 ? memory.block_siblings.subtrees[y - 1] : *later++);
        }
        return;
      }
      lane_siblings.for_each(visit);
      const int in_tile = count_ones(warp_index());
      MONOFOLD_NO_UNROLL
      for (int i = 0; i < in_tile; ++i) visit(memory.warp_siblings[warp_index()][i]);
      const int before_tile = count_ones(tile);
      MONOFOLD_NO_UNROLL
      for (int i = 0; i < before_tile; ++i) visit(memory.tile_siblings[i]);
    };
    State prefix = op.identity();
    if constexpr (AnyOrder<Op>) {
      for_each_above_thread([&](State sibling) { prefix = op.combine(sibling, prefix); });
    }
    const auto finish_run = [&](int run) {
      const int64_t position = span.position + run * Run;
      const auto for_each_sibling = [&](const auto& visit) {
        run_siblings.for_each(run, visit);
        if constexpr (AnyOrder<Op>) {
          visit(prefix);
        } else {
          for_each_above_thread(visit);
        }
      };
      if constexpr (kHasPlainRuns) {
        if (position >= count) return;
        const auto read = [&] { return stage.read_run(call.arrays.parameters, run); };
        const auto results =
            scan_plain_run<Exclusive>(op, read(), read, position, for_each_sibling);
        stage.write_run(run, [&](int k) { return results[k]; });
      } else {
        Prefixes<Op, Run, Exclusive> prefixes(op, scan_run(call, stage, run, span, ends));
        for_each_sibling([&](State sibling) { prefixes.take_in(sibling); });
        stage.write_run(run, [&](int k) {
          return finish(op, prefixes.states()[k], prefixes.count_at(position) + k);
        });
      }
    };
    // Two copies of the code are faster than a loop, and more are not.
    if constexpr (Runs == 2 && !kHasPlainRuns) {
      finish_run(0);
      finish_run(1);
    } else {
      MONOFOLD_NO_UNROLL
      for (int run = 0; run < Runs; ++run) finish_run(run);
    }
    sync_warp();
    stage.store(call.arrays, row, warp_position - begin, count);
  }

 private:
  using Op = typename Job::Op;
  using State = typename Job::State;
  using Stage = ScanStage<Job, Run, Runs>;
  using Ends = ChunkEnds<State, Chunked>;
  static constexpr bool kHasPlainRuns = HasPlainRuns<Op> && !Chunked;
  static constexpr int kRunHeight = floor_log2(Run);
  static constexpr int kLaneHeight = floor_log2(Stage::kLaneLength);
  static constexpr int kWarpHeight = floor_log2(Stage::kLength);
  static constexpr int kTileHeight = floor_log2(Warps * Stage::kLength);

  struct Shared {
    Stage stages[Warps];
    State warp_totals[Warps];
    State warp_siblings[Warps][max(kTileHeight - kWarpHeight, 1)];
    State tile_siblings[64 - kTileHeight];
    If<kHasPlainRuns, BlockSiblings<Op, kMaxThreads>, char> block_siblings;
    uint32_t tag;
  };

  // Where a thread's elements start, and which elements exist.
  struct Span {
    int64_t position;
    int64_t begin;
    int64_t end;
  };

  // The scan of one run by itself. Elements that do not exist reach no result that is stored.
  MONOFOLD_DEVICE static Array<State, Run> scan_run(const Arguments& call, Stage& stage, int run,
                                                    const Span& span, const Ends& ends) {
    const int64_t position = span.position + run * Run;
    const Op& op = call.arrays.parameters.template as<Op>();
    const auto inputs = stage.read_run(call.arrays.parameters, run);
    Array<State, Run> states;
    if (!Chunked || (position >= span.begin && position + Run <= span.end)) [[likely]] {
      MONOFOLD_UNROLL
      for (int k = 0; k < Run; ++k) states[k] = lift(op, inputs[k], position + k);
      scan_in_registers(op, states);
      return states;
    }
    const auto begin = static_cast<int>(clamp<int64_t>(span.begin - position, 0, Run));
    const auto end = static_cast<int>(clamp<int64_t>(span.end - position, 0, Run));
    MONOFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      states[k] = k >= begin && k < end ? lift(op, inputs[k], position + k) : op.identity();
    }
    ThreadSiblings<Op, Run> siblings;
    siblings.sweep(op, states, ends, 0, position);
    MONOFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      siblings.for_each(k, [&](State sibling) { states[k] = op.combine(sibling, states[k]); });
    }
    return states;
  }

  MONOFOLD_DEVICE static Slots<State> slots_of(const Arguments& call, int row, uint32_t tag) {
    const int64_t skipped = 1 + int64_t{row} * call.tiling.row_slots * Slots<State>::kWords;
    return {call.tiling.tiles.value() > 1 ? call.scratch.tagged + skipped : nullptr, 1, tag,
            call.tiling.back_off_nanoseconds};
  }

  MONOFOLD_DEVICE static void prefetch_slots(const Arguments& call, int block) {
    const Slots<State> slots = slots_of(call, block / call.tiling.tiles, 0);
    const int tile = block % call.tiling.tiles;
    slots.prefetch(tile);
    if (tile % kWarpSize == kWarpSize - 1) {
      slots.prefetch(first_slot(1, call.tiling.tiles.value()) + tile / kWarpSize);
    }
  }

  MONOFOLD_DEVICE static void prefetch_tile(const Arguments& call, int block) {
    const int64_t first = int64_t{block % call.tiling.tiles} << kTileHeight;
    const auto length = static_cast<int>(min<int64_t>(
        1 << kTileHeight, call.arrays.layout.folded.count - (Exclusive ? 1 : 0) - first));
    if (length < 2 * kVectorBytes) return;
    for_each_index<Job::kInputs>([&]<int I>(Index<I>) {
      constexpr int kSize = sizeof(typename Job::template Stored<I>);
      const Operand& array = call.arrays.operands[I];
      const int64_t stride = array.folded_strides[0];
      if (stride != kSize && stride != -kSize) return;
      const char* row = array.sequence(call.arrays.layout, block / call.tiling.tiles);
      prefetch_bytes(row + (stride > 0 ? first : first + length - 1) * stride, length * kSize);
    });
  }
};

}  // namespace monofold::detail::cuda
