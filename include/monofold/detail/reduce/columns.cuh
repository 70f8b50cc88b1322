// Reduces columns straight from global memory, whatever their strides. Each thread takes `Width`
// neighbouring columns, and a range of their rows.
#pragma once

#include <monofold/detail/device/block.cuh>
#include <monofold/detail/device/job.cuh>
#include <monofold/detail/device/scattered_run.cuh>
#include <monofold/detail/device/side_by_side.cuh>
#include <monofold/detail/reduce/column_group.cuh>

namespace monofold::detail::cuda {

// `Width` neighbouring sequences of a job's inputs, as a source.
template <class Job, int Width, int Run>
class ColumnSource {
  template <class Read>
  using RunOf = ScatteredRun<typename Read::Stored, Run, Read::kAccess == Access::nested, Width>;

 public:
  static constexpr int kRun = Run;
  using Fetched = typename Job::template PerInput<RunOf>;
  using State = Array<typename Job::State, Width>;

  MONOFOLD_DEVICE ColumnSource(const Arrays<Job::kOperands>& arrays, int64_t column)
      : arrays_(arrays), column_(column), first_index_(Job::first_index(arrays.layout, column)) {
    MONOFOLD_UNROLL
    for (int i = 0; i < Job::kInputs; ++i) {
      columns_[i] = arrays.operands[i].sequence(arrays.layout, column);
    }
  }

  MONOFOLD_DEVICE auto plain() const
    requires IsRescued<typename Job::Op>
  {
    return ColumnSource<PlainJob<Job>, Width, Run>(arrays_, column_);
  }

  MONOFOLD_DEVICE void prefetch(int64_t first, int count) const {
    for_each_index<Job::kInputs>([&]<int I>(Index<I>) {
      if constexpr (Job::template kAccess<I> == Access::strided) {
        MONOFOLD_NO_UNROLL
        for (int k = 0; k < count; ++k)
          cuda::prefetch(columns_[I] + (first + k) * arrays_.operands[I].folded_strides[0]);
      }
    });
  }

  MONOFOLD_DEVICE Fetched fetch(int64_t first, int count) const {
    Fetched runs;
    for_each_index<Job::kInputs>([&]<int I>(Index<I> i) {
      field(i, runs).fetch(arrays_.layout, arrays_.operands[I], columns_[I], first, count);
    });
    return runs;
  }

  MONOFOLD_DEVICE State fold(const Fetched& runs, int64_t first, int count) const {
    State states;
    MONOFOLD_UNROLL
    for (int column = 0; column < Width; ++column) {
      states[column] = Job::template fold_elements<Run>(
          arrays_.parameters.template as<typename Job::Op>(), count, first_index_ + first,
          [&](auto i, int k) { return field(i, runs).packet(k)[column]; });
    }
    return states;
  }

 private:
  const Arrays<Job::kOperands>& arrays_;
  int64_t column_;
  int64_t first_index_;
  const char* columns_[Job::kInputs];
};

template <class Job, int Width, int Run, bool Split>
struct ReduceColumns {
  using Arguments = KernelArguments<ColumnsTiling, Job::kOperands>;
  static constexpr int kMaxThreads = kReduceThreads;
  // A thread that keeps its order holds several sets of states at once, and large ones would spill.
  static constexpr bool kHasLargeSets = Width > 1 && !AnyOrder<typename Job::Op> &&
                                        Width * sizeof(typename PlainJob<Job>::State) > 32;
  static constexpr int kMinBlocks = ceil_div(kHasLargeSets ? 2 : 3, Job::kBlockShare);

  MONOFOLD_DEVICE static void prefetch(const Arguments& call) {
    const ColumnGrid& grid = call.tiling.grid;
    const Layout& layout = call.arrays.layout;
    const auto block = static_cast<int>(block_index());
    const int64_t column =
        (int64_t{block % grid.strips} * grid.across.value() + thread_index() % grid.across) * Width;
    const int64_t first =
        (int64_t{block / grid.strips} * grid.down + thread_index() / grid.across) *
        call.tiling.thread_length;
    if (column >= layout.kept.count) return;
    ColumnSource<Job, Width, Run>(call.arrays, column)
        .prefetch(first, static_cast<int>(clamp<int64_t>(layout.folded.count - first, 0, Run)));
  }

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const ColumnGrid& grid = call.tiling.grid;
    const Layout& layout = call.arrays.layout;
    const Op op{call.arrays.parameters.template as<typename Job::Op>()};
    // Blocks that run at the same time read the same rows.
    const int strip = static_cast<int>(block_index()) % grid.strips;
    const int part = static_cast<int>(block_index()) / grid.strips;
    const int64_t left = int64_t{strip} * grid.across.value();
    const auto width =
        static_cast<int>(min<int64_t>(grid.across.value(), layout.kept.count / Width - left));
    const ColumnGroup<Op> group(op, grid, width, reinterpret_cast<State*>(dynamic_shared()));
    const int64_t column = (left + group.x) * Width;

    const int64_t thread_length = call.tiling.thread_length;
    const int64_t first = part * thread_length * grid.down;
    const int64_t count = min(thread_length * grid.down, layout.folded.count - first);
    const int64_t skipped = group.y * thread_length;
    State total = op.identity();
    if (group.active && skipped < count) {
      total = fold_plain_first<1, 1>(op, ColumnSource<Job, Width, Run>(call.arrays, column),
                                     first + skipped, min(thread_length, count - skipped));
    }
    total = group.fold(total, static_cast<int>((count - 1) >> count_ones(thread_length - 1)) + 1);
    if constexpr (Split) {
      if (!gather(call, op, group, strip, part, total)) return;
    }
    if (group.leads()) {
      MONOFOLD_UNROLL
      for (int i = 0; i < Width; ++i) Job::store(call.arrays, column + i, total[i]);
    }
  }

 private:
  using Op = SideBySide<typename Job::Op, Width>;
  using State = typename Op::State;

  // Folds the leaders' totals over the parts of a strip, up a tree whose every node is folded by
  // the last block to reach it. True in the block that gets the result.
  MONOFOLD_DEVICE static bool gather(const Arguments& call, const Op& op,
                                     const ColumnGroup<Op>& group, int64_t strip, int part,
                                     State& total) {
    const ColumnGrid& grid = call.tiling.grid;
    const int across = grid.across.value();
    const int height = call.tiling.fan_in_height;
    int count = grid.parts.value();
    State* totals = static_cast<State*>(call.scratch.plain) +
                    strip * (count + call.tiling.nodes - 1) * across + group.x;
    uint32_t* tickets = call.scratch.tickets + strip * call.tiling.nodes;
    MONOFOLD_NO_UNROLL
    while (count > 1) {
      if (group.leads()) totals[int64_t{part} * across] = total;
      part >>= height;
      const int members = min(1 << height, count - (part << height));
      if (!is_last_block(tickets + part, members)) return false;
      const int each = ceil_pow2(ceil_div(members, grid.down));
      if (group.active && group.y * each < members) {
        total = fold_with_lanes<1, 1>(op, StoredStates<Op>{op, totals, across},
                                      (part << height) + group.y * each,
                                      min(each, members - group.y * each));
      }
      total = group.fold(total, ceil_div(members, each));
      totals += int64_t{count} * across;
      count = ((count - 1) >> height) + 1;
      tickets += count;
    }
    return true;
  }
};

}  // namespace monofold::detail::cuda
