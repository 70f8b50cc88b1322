// The first of two kernels for sequences that lie transposed (see TransposedTiling). It loads rows,
// as memory has them, and leaves the totals of subtrees of `Subtree` elements to the row kernel.
#pragma once

#include <monofold/cuda/job.cuh>
#include <monofold/cuda/row_source.cuh>
#include <monofold/cuda/warp.cuh>
#include <monofold/plan/reduce_tilings.hpp>

namespace monofold::detail::cuda {

template <class Job, int Run, int Subtree>
class FoldTransposed {
 public:
  using Arguments = KernelArguments<TransposedTiling, Job::kOperands>;
  static constexpr int kMaxThreads = kTransposeThreads;
  static constexpr int kMinBlocks = 2;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const auto block = static_cast<int>(block_index());
    const int rest = block / call.tiling.strips;
    const FoldTransposed tile(call, rest / call.tiling.parts, block % call.tiling.strips,
                              rest % call.tiling.parts);
    if constexpr (AnyOrder<Op>) {
      tile.fold_as_it_lies();
    } else {
      tile.stage();
      sync_block();
      tile.fold_staged();
    }
  }

 private:
  using Op = typename Job::Op;
  using State = typename Job::State;
  using Input = typename Job::Input;

  // Positions in the sequence. The block owns [begin, end), and stages it from `slot` on.
  struct Range {
    int64_t begin;
    int64_t end;
    int slot;
  };

  MONOFOLD_DEVICE FoldTransposed(const Arguments& call, int sequence, int strip, int part)
      : tiling_(call.tiling),
        layout_(call.arrays.layout),
        op_(call.arrays.parameters.template as<Op>()),
        source_(call.arrays, sequence),
        totals_(static_cast<State*>(call.scratch.plain) + sequence * call.tiling.totals),
        strip_(strip),
        part_(part),
        first_row_(int64_t{part} * tiling_.rows),
        first_column_(tiling_.rows == 0 ? int64_t{strip} * tiling_.slots / tiling_.period
                                        : int64_t{strip} * tiling_.columns.value()) {}

  // The position of a column's first row in this block.
  MONOFOLD_DEVICE int64_t top_of(int column) const {
    return (first_column_ + column) * tiling_.period + first_row_;
  }

  // A subtree belongs to the block in which it starts, and may reach into the next column.
  MONOFOLD_DEVICE Range range_of(int column) const {
    if (tiling_.rows == 0) {
      const int64_t begin = int64_t{strip_} * tiling_.slots;
      return {begin, min(begin + tiling_.slots, layout_.folded.count), 0};
    }
    const int64_t bottom = top_of(column) + min<int64_t>(tiling_.rows, tiling_.period - first_row_);
    const auto next_subtree = [](int64_t position) { return (position + Subtree - 1) & -Subtree; };
    return {next_subtree(top_of(column)), min(next_subtree(bottom), layout_.folded.count),
            column * tiling_.rows};
  }

  // Slots are shuffled within their chunks, or neighbouring threads would meet in one bank.
  template <int I>
  MONOFOLD_DEVICE auto& staged(Index<I> /*input*/, uint32_t slot) const {
    constexpr uint32_t kGoldenRatio = 0x9e3779b1;
    const uint32_t shuffle =
        slot / kTransposeChunk * kGoldenRatio >> (32 - floor_log2(kTransposeChunk));
    char* stage = reinterpret_cast<char*>(dynamic_shared());
    for_each_index<I>([&]<int Earlier>(Index<Earlier>) {
      stage += tiling_.slots * sizeof(typename Job::template Stored<Earlier>);
    });
    return reinterpret_cast<typename Job::template Stored<I>*>(stage)[slot ^ shuffle];
  }

  MONOFOLD_DEVICE void stage() const {
    const int rows = tiling_.rows == 0 ? static_cast<int>(tiling_.period) : tiling_.rows + Subtree;
    const int runs = ceil_div(rows, Run) * tiling_.columns.value();
    MONOFOLD_NO_UNROLL
    for (int run = thread_index(); run < runs; run += block_size()) {
      const int column = run % tiling_.columns;
      const int row = run / tiling_.columns * Run;
      const Range range = range_of(column);
      const int64_t first = top_of(column) + row;
      const auto count = static_cast<int>(min<int64_t>(min(Run, rows - row), range.end - first));
      if (first >= range.end || first + Run <= range.begin) continue;
      const auto loaded = source_.fetch(first, count);
      const auto before = static_cast<int>(first - range.begin);
      MONOFOLD_UNROLL
      for (int k = 0; k < Run; ++k) {
        if (k >= count || before + k < 0) continue;
        for_each_index<Job::kInputs>(
            [&](auto i) { staged(i, range.slot + before + k) = field(i, loaded)[k]; });
      }
    }
  }

  MONOFOLD_DEVICE void fold_staged() const {
    constexpr int kLanes = Subtree / kTransposeChunk;
    constexpr int kRun = kTransposeChunk / 2;
    MONOFOLD_NO_UNROLL
    for (int slot = thread_index() * kTransposeChunk; slot < tiling_.slots;
         slot += block_size() * kTransposeChunk) {
      const int column = tiling_.rows == 0 ? 0 : slot >> count_ones(tiling_.rows - 1);
      const Range range = range_of(column);
      const int64_t first = range.begin + (slot - range.slot);
      // What is left of the range, from this thread's chunk on.
      const auto left = static_cast<int>(clamp<int64_t>(range.end - first, -Subtree, Subtree));
      const bool owned = column < tiling_.columns.value() && left > 0;
      State state = op_.identity();
      if (owned) {
        state = fold_in_turn<kMaxStepHeight>(op_, left > kRun ? 2 : 1, [&](int half) {
          Array<Input, kRun> inputs;
          MONOFOLD_UNROLL
          for (int k = 0; k < kRun; ++k) {
            inputs[k] = Job::input([&](auto i) { return staged(i, slot + half * kRun + k); });
          }
          return fold_run(op_, inputs, min(kRun, left - half * kRun),
                          layout_.first_index + first + half * kRun);
        });
      }
      const int lane = lane_index() % kLanes;
      state =
          fold_lanes<kLanes>(op_, state, ceil_div(left + lane * kTransposeChunk, kTransposeChunk));
      if (owned && lane == 0) totals_[first / Subtree] = state;
    }
  }

  // Where order cannot matter, a warp leaves one total for whatever it has loaded.
  MONOFOLD_DEVICE void fold_as_it_lies() const {
    const int column = thread_index() % tiling_.columns;
    const int down = block_size() / tiling_.columns;
    const int y = thread_index() / tiling_.columns;
    const auto rows = static_cast<int>(min<int64_t>(tiling_.rows, tiling_.period - first_row_));
    State state = op_.identity();
    if (y < down && top_of(column) < layout_.folded.count) {
      MONOFOLD_NO_UNROLL
      for (int row = y * Run; row < rows; row += down * Run) {
        const int64_t first = top_of(column) + row;
        const int count = min(Run, rows - row);
        state = op_.combine(state, source_.fold(source_.fetch(first, count), first, count));
      }
    }
    state = fold_lanes(op_, state, kWarpSize);
    const int64_t block = int64_t{part_} * tiling_.strips.value() + strip_;
    if (lane_index() == 0) totals_[block * (block_size() / kWarpSize) + warp_index()] = state;
  }

  const TransposedTiling& tiling_;
  const Layout& layout_;
  const Op& op_;
  RowSource<Job, Run> source_;
  State* totals_;
  int strip_;
  int part_;
  int64_t first_row_;
  int64_t first_column_;
};

}  // namespace monofold::detail::cuda
