// Reduces columns: sequences whose neighbours in memory belong to other sequences. Threads stand
// side by side, `Width` columns each, and walk down. Long columns are split among the threads of a
// block, and then among blocks, of which the last to finish folds the others' totals.
#pragma once

#include <monofold/cuda/block.cuh>
#include <monofold/cuda/job.cuh>
#include <monofold/cuda/packet.cuh>
#include <monofold/plan/reduce_tilings.hpp>

namespace monofold::detail::cuda {

// An operator on `Width` independent states at once.
template <class Op, int Width>
struct SideBySide {
  using State = Array<typename Op::State, Width>;
  static constexpr bool kAnyOrder = AnyOrder<Op>;

  const Op& op;

  MONOFOLD_DEVICE State identity() const {
    State state;
    MONOFOLD_UNROLL
    for (int i = 0; i < Width; ++i) state[i] = op.identity();
    return state;
  }

  MONOFOLD_DEVICE State combine(State earlier, const State& later) const {
    MONOFOLD_UNROLL
    for (int i = 0; i < Width; ++i) earlier[i] = op.combine(earlier[i], later[i]);
    return earlier;
  }
};

// `Width` neighbouring sequences of a job's inputs, as a source.
template <class Job, int Width, int Run>
class ColumnSource {
  template <class Read>
  struct RunOf {
    using Row = Packet<typename Read::Stored, Width>;
    Row rows[Run];

    MONOFOLD_DEVICE void fetch(const Layout& layout, const Operand& array, const char* column,
                               int64_t first, int count) {
      MONOFOLD_UNROLL
      for (int i = 0; i < Run; ++i) {
        rows[i] = {};
        if (i >= count) continue;
        rows[i] =
            Row::from_global(column + (Read::kAccess == Access::nested
                                           ? layout.folded.offset(first + i, array.folded_strides)
                                           : (first + i) * array.folded_strides[0]));
      }
    }
  };

 public:
  static constexpr int kRun = Run;
  using Fetched = typename Job::template PerInput<RunOf>;
  using State = Array<typename Job::State, Width>;

  MONOFOLD_DEVICE ColumnSource(const Arrays<Job::kOperands>& arrays, int64_t column)
      : arrays_(arrays) {
    MONOFOLD_UNROLL
    for (int i = 0; i < Job::kInputs; ++i) {
      columns_[i] = arrays.operands[i].sequence(arrays.layout, column);
    }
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
      Array<typename Job::Input, Run> inputs;
      MONOFOLD_UNROLL
      for (int k = 0; k < Run; ++k) {
        inputs[k] = Job::input([&](auto i) { return field(i, runs).rows[k][column]; });
      }
      states[column] = fold_run(arrays_.parameters.template as<typename Job::Op>(), inputs, count,
                                arrays_.layout.first_index + first);
    }
    return states;
  }

 private:
  const Arrays<Job::kOperands>& arrays_;
  const char* columns_[Job::kInputs];
};

template <class Job, int Width, int Run, bool Split>
struct ReduceColumns {
  using Arguments = KernelArguments<ColumnsTiling, Job::kOperands>;
  static constexpr int kMaxThreads = kReduceThreads;
  static constexpr int kMinBlocks = 3;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const ColumnsTiling& tiling = call.tiling;
    const Layout& layout = call.arrays.layout;
    const Op op{call.arrays.parameters.template as<typename Job::Op>()};
    // Blocks that run at the same time read the same rows.
    const auto strip = static_cast<int>(block_index() % static_cast<uint32_t>(tiling.strips));
    const auto part = static_cast<int>(block_index() / static_cast<uint32_t>(tiling.strips));
    const int x = thread_index() % tiling.across;
    const int y = thread_index() / tiling.across;
    const int64_t column = (int64_t{strip} * tiling.across + x) * Width;
    const Place place{y, y < tiling.down && column < layout.kept.count};

    const int64_t part_length = tiling.thread_length * tiling.down;
    const int64_t first = part * part_length;
    State total =
        fold_down(op, ColumnSource<Job, Width, Run>(call.arrays, column), tiling, place, first,
                  min(part_length, layout.folded.count - first), tiling.thread_length);
    const bool has_total = place.active && y == 0;

    if constexpr (Split) {
      State* totals = static_cast<State*>(call.scratch.plain) +
                      int64_t{strip} * tiling.parts * tiling.across + x;
      if (has_total) totals[int64_t{part} * tiling.across] = total;
      if (!is_last_block(call.scratch.tickets + strip, tiling.parts)) return;
      total = fold_down(op, StoredStates<Op>{op, totals, tiling.across}, tiling, place, 0,
                        tiling.parts, ceil_pow2(ceil_div(tiling.parts, tiling.down)));
    }

    if (has_total) {
      MONOFOLD_UNROLL
      for (int i = 0; i < Width; ++i) Job::store(call.arrays, column + i, total[i]);
    }
  }

 private:
  using Op = SideBySide<typename Job::Op, Width>;
  using State = typename Op::State;

  struct Place {
    int y;
    bool active;
  };

  struct ThreadTotals {
    State of[kReduceThreads];
  };

  // Folds `count` elements, from `first` on, in each column of the block; the top threads get the
  // results. Each thread takes `thread_length` of them. A barrier must come between two calls.
  template <class Source>
  MONOFOLD_DEVICE static State fold_down(const Op& op, const Source& source,
                                         const ColumnsTiling& tiling, Place place, int64_t first,
                                         int64_t count, int64_t thread_length) {
    const int64_t skipped = place.y * thread_length;
    State state = op.identity();
    if (place.active && skipped < count) {
      state =
          fold_with_lanes<1, 1>(op, source, first + skipped, min(thread_length, count - skipped));
    }

    auto& totals = shared<ThreadTotals>();
    for (int distance = 1; distance * thread_length < count; distance *= 2) {
      const int position = place.y & (2 * distance - 1);
      // Each thread writes once, and is then done, so one barrier a level is enough.
      if (place.active && position == distance) totals.of[thread_index()] = state;
      sync_block();
      if (place.active && position == 0 && skipped + distance * thread_length < count) {
        state = op.combine(state, totals.of[thread_index() + distance * tiling.across]);
      }
    }
    return state;
  }
};

}  // namespace monofold::detail::cuda
