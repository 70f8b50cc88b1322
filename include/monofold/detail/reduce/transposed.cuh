// The first of two kernels for sequences that lie transposed (see TransposedTiling). It loads rows,
// as memory has them, and leaves the totals of subtrees of `Subtree` elements to the row kernel.
#pragma once

#include <monofold/detail/device/job.cuh>
#include <monofold/detail/device/scattered_run.cuh>
#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/reduce/tilings.hpp>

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

  template <class Read>
  using RunOf = ScatteredRun<typename Read::Stored, Run, false>;
  using Runs = typename Job::template PerInput<RunOf>;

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
        operands_(call.arrays.operands),
        totals_(static_cast<State*>(call.scratch.plain) + sequence * call.tiling.totals),
        strip_(strip),
        part_(part),
        first_row_(int64_t{part} * tiling_.rows),
        first_column_(tiling_.rows == 0 ? int64_t{strip} * tiling_.slots / tiling_.period
                                        : int64_t{strip} * tiling_.columns.value()) {
    MONOFOLD_UNROLL
    for (int i = 0; i < Job::kInputs; ++i) sequences_[i] = operands_[i].sequence(layout_, sequence);
  }

  // The position of a column's first row in this block.
  MONOFOLD_DEVICE int64_t top_of(int column) const {
    return (first_column_ + column) * tiling_.period + first_row_;
  }

  // A subtree belongs to the block in which it starts, and may reach into the next column.
  MONOFOLD_DEVICE Range range_of(int column) const {
    if (tiling_.rows == 0) {
      const int64_t begin = int64_t{strip_} * tiling_.slots;
      return {begin, min(begin + tiling_.slots, layout_.folded.count), kTransposeChunk};
    }
    const int64_t bottom = top_of(column) + min<int64_t>(tiling_.rows, tiling_.period - first_row_);
    const auto next_subtree = [](int64_t position) { return (position + Subtree - 1) & -Subtree; };
    return {next_subtree(top_of(column)), min(next_subtree(bottom), layout_.folded.count),
            column * (tiling_.rows + kTransposeChunk) + kTransposeChunk};
  }

  // Loads `count` elements of a column from `row` on, as runs that keep to the fastest axis, and
  // calls take(runs, first, count) for each.
  template <class Take>
  MONOFOLD_DEVICE void load(int column, int row, int count, const Take& take) const {
    const Extents& axes = layout_.folded;
    MONOFOLD_NO_UNROLL
    while (count > 0) {
      const int64_t first = top_of(column) + row;
      // Most sequences are plain matrices, which take no division.
      const bool plain = axes.rank == 2 && first_row_ + row < tiling_.period;
      int64_t place = first_row_ + row;
      if (!plain) place = first % axes.extents[0];
      Array<const char*, Job::kInputs> starts;
      MONOFOLD_UNROLL
      for (int i = 0; i < Job::kInputs; ++i) {
        const auto& strides = operands_[i].folded_strides;
        starts[i] =
            sequences_[i] + (plain ? place * strides[0] + (first_column_ + column) * strides[1]
                                   : axes.offset(first, strides));
      }
      const auto load_run = [&](int length) {
        Runs runs;
        for_each_index<Job::kInputs>([&]<int I>(Index<I> i) {
          field(i, runs).fetch(layout_, operands_[I], starts[I], 0, length);
        });
        take(runs, first, length);
      };
      const auto length = static_cast<int>(min<int64_t>(count, axes.extents[0] - place));
      length == Run ? load_run(Run) : load_run(length);
      row += length;
      count -= length;
    }
  }

  // Of a slot, in shared memory.
  template <int I>
  MONOFOLD_DEVICE auto* staged(Index<I> /*input*/, int slot) const {
    using T = typename Job::template Stored<I>;
    char* stage = reinterpret_cast<char*>(dynamic_shared());
    for_each_index<I>([&]<int Earlier>(Index<Earlier>) {
      constexpr int kSize = sizeof(typename Job::template Stored<Earlier>);
      stage += round_up(transposed_offset(tiling_.padded_slots, kSize), kVectorBytes);
    });
    return reinterpret_cast<T*>(stage + transposed_offset(slot, sizeof(T)));
  }

  // A chunk of spare slots on either side of a range takes the ends of the runs that stick out.
  MONOFOLD_DEVICE void stage() const {
    const int rows = tiling_.rows == 0 ? static_cast<int>(tiling_.period) : tiling_.rows + Subtree;
    for_my_runs(rows, [&](int column, const Range& range, int row) {
      const int64_t start = top_of(column) + row;
      if (start >= range.end || start + Run <= range.begin) return;
      const auto count =
          static_cast<int>(min<int64_t>(min(Run, rows - row), layout_.folded.count - start));
      load(column, row, count, [&](const Runs& runs, int64_t first, int length) {
        const auto slot = static_cast<int>(range.slot + (first - range.begin));
        const int room = kTransposeChunk - (slot & (kTransposeChunk - 1));
        for_each_index<Job::kInputs>([&](auto i) {
          auto* before = staged(i, slot);
          auto* after = staged(i, slot + room) - room;
          MONOFOLD_UNROLL
          for (int k = 0; k < Run; ++k) {
            if (k < length) (k < room ? before : after)[k] = field(i, runs)[k];
          }
        });
      });
    });
  }

  // Assigns the runs of the first `rows` to threads, neighbouring threads on neighbouring columns.
  template <class Visit>
  MONOFOLD_DEVICE void for_my_runs(int rows, const Visit& visit) const {
    const int down = max(block_size() / tiling_.columns, 1);
    const int y = thread_index() / tiling_.columns;
    if (y >= down) return;
    MONOFOLD_NO_UNROLL
    for (int column = thread_index() % tiling_.columns; column < tiling_.columns.value();
         column += block_size()) {
      const Range range = range_of(column);
      MONOFOLD_NO_UNROLL
      for (int row = y * Run; row < rows; row += down * Run) visit(column, range, row);
    }
  }

  MONOFOLD_DEVICE void fold_staged() const {
    constexpr int kLanes = Subtree / kTransposeChunk;
    MONOFOLD_NO_UNROLL
    for (int item = thread_index() * kTransposeChunk; item < tiling_.slots;
         item += block_size() * kTransposeChunk) {
      const int column = tiling_.rows == 0 ? 0 : item >> count_ones(tiling_.rows - 1);
      const Range range = range_of(column);
      const int64_t first = range.begin + (item - column * tiling_.rows);
      const int slot = item + (column + 1) * kTransposeChunk;
      // What is left of the range, from this thread's chunk on.
      const auto left = static_cast<int>(clamp<int64_t>(range.end - first, -Subtree, Subtree));
      const bool owned = column < tiling_.columns.value() && left > 0;
      State state = op_.identity();
      if (owned) {
        const int64_t index = layout_.first_index + first;
        const auto element = [&]<int I>(Index<I> i, int k) {
          using T = typename Job::template Stored<I>;
          constexpr int kTogether = max(4 / int{sizeof(T)}, 1);
          const auto* word = reinterpret_cast<const char*>(staged(i, slot) + (k & -kTogether));
          return Packet<T, kTogether>::from_shared(word)[k & (kTogether - 1)];
        };
        state =
            left >= kTransposeChunk
                ? Job::template fold_elements<kTransposeChunk>(op_, kTransposeChunk, index, element)
                : fold_in_turn<kMaxStepHeight>(op_, left, [&](int k) {
                    return lift(op_, Job::input([&](auto i) { return element(i, k); }), index + k);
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
    const auto rows = static_cast<int>(min<int64_t>(tiling_.rows, tiling_.period - first_row_));
    State state = op_.identity();
    for_my_runs(rows, [&](int column, const Range& /*range*/, int row) {
      if (top_of(column) >= layout_.folded.count) return;
      load(column, row, min(Run, rows - row), [&](const Runs& runs, int64_t first, int length) {
        Array<Input, Run> inputs;
        MONOFOLD_UNROLL
        for (int k = 0; k < Run; ++k)
          inputs[k] = Job::input([&](auto i) { return field(i, runs)[k]; });
        state = op_.combine(state, fold_run(op_, inputs, length, layout_.first_index + first));
      });
    });
    state = fold_warp(op_, state, kWarpSize);
    const int64_t block = int64_t{part_} * tiling_.strips.value() + strip_;
    if (lane_index() == 0) totals_[block * (block_size() / kWarpSize) + warp_index()] = state;
  }

  const TransposedTiling& tiling_;
  const Layout& layout_;
  const Op& op_;
  const Operand* operands_;
  Array<const char*, Job::kInputs> sequences_;
  State* totals_;
  int strip_;
  int part_;
  int64_t first_row_;
  int64_t first_column_;
};

}  // namespace monofold::detail::cuda
