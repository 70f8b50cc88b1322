// Reduces columns straight from global memory, whatever their strides. Threads stand side by side,
// `Width` columns each, and walk down.
#pragma once

#include <monofold/cuda/column_team.cuh>
#include <monofold/cuda/job.cuh>
#include <monofold/cuda/scattered_run.cuh>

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
  using RunOf = ScatteredRun<typename Read::Stored, Run, Read::kAccess == Access::nested, Width>;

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
        inputs[k] = Job::input([&](auto i) { return field(i, runs).packet(k)[column]; });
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
    const ColumnTeams& teams = call.tiling.teams;
    const Layout& layout = call.arrays.layout;
    const Op op{call.arrays.parameters.template as<typename Job::Op>()};
    // Blocks that run at the same time read the same rows.
    const int strip = static_cast<int>(block_index()) % teams.strips;
    const int part = static_cast<int>(block_index()) / teams.strips;
    const int64_t left = int64_t{strip} * teams.across.value();
    const auto width =
        static_cast<int>(min<int64_t>(teams.across.value(), layout.kept.count / Width - left));
    const ColumnTeam<Op> team(op, teams, width, reinterpret_cast<State*>(dynamic_shared()));
    const int64_t column = (left + team.x) * Width;

    const int64_t thread_length = call.tiling.thread_length;
    const int64_t first = part * thread_length * teams.down;
    const int64_t count = min(thread_length * teams.down, layout.folded.count - first);
    const int64_t skipped = team.y * thread_length;
    State total = op.identity();
    if (team.active && skipped < count) {
      total = fold_with_lanes<1, 1>(op, ColumnSource<Job, Width, Run>(call.arrays, column),
                                    first + skipped, min(thread_length, count - skipped));
    }
    total = team.fold(total, static_cast<int>((count - 1) >> count_ones(thread_length - 1)) + 1);
    if constexpr (Split) {
      if (!team.gather(call.scratch, strip, part, total)) return;
    }
    if (team.leads()) {
      MONOFOLD_UNROLL
      for (int i = 0; i < Width; ++i) Job::store(call.arrays, column + i, total[i]);
    }
  }

 private:
  using Op = SideBySide<typename Job::Op, Width>;
  using State = typename Op::State;
};

}  // namespace monofold::detail::cuda
