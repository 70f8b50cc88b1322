// Scans columns and short rows in one pass. A thread keeps a run of each of `Batch` sequences in
// registers. Or it has several `Runs` of one, which wait in shared memory while its block waits for
// others, and are read twice from there. `Continued` sequences are a subtree of longer ones.
#pragma once

#include <monofold/detail/scan/group.cuh>
#include <monofold/detail/scan/tile.cuh>
#include <monofold/detail/scan/tree.cuh>

namespace monofold::detail::cuda {

template <class Job, ScanScope Scope, int Run, int Runs, int Batch, int Staged, int Packed,
          Staging How, bool Nested, bool Exclusive, bool Continued>
class ScanTiles {
  using Op = typename Job::Op;
  using State = typename Job::State;
  using Tile = ScanTile<Job, Scope, Run * Runs, Batch, Staged, Packed, How, Nested, Exclusive>;

 public:
  using Arguments = typename Tile::Arguments;
  static constexpr int kMaxThreads =
      scan_tile_threads(HasPlainRuns<Op> && sizeof(State) <= 32 ? 1 : Runs);
  static constexpr int kMinBlocks =
      sizeof(State) > 16 || (Run > 16 && sizeof(State) > 4) || (HasPlainRuns<Op> && Runs > 1) ? 1
                                                                                              : 2;

  MONOFOLD_DEVICE static void run(const Arguments& call)
    requires(Scope == ScanScope::persistent)
  {
    static_assert(Staged == 0);
    MONOFOLD_NO_UNROLL
    for (int part = 0; part < call.tiling.parts; ++part) {
      const Tile tile(call, part * call.tiling.strips.value() + static_cast<int>(block_index()));
      scan_in_group(call, tile);
    }
  }

  MONOFOLD_DEVICE static void run(const Arguments& call)
    requires(Scope != ScanScope::persistent)
  {
    const Tile tile(call, static_cast<int>(block_index()));
    tile.start_loading();
    prefetch_later_tile(call);
    if (Scope == ScanScope::grid && thread_index() == 0) {
      shared<Tag>().value = read_launch_tag(call.scratch.tagged);
    }
    if constexpr (kStagesInputs) {
      wait_for_copies();
      sync_block();
    }
    if constexpr (Scope <= ScanScope::thread) {
      scan_alone(call, tile);
    } else {
      scan_in_group(call, tile);
    }
    if constexpr (kStagesOutputs) sync_block();
    tile.store();
  }

 private:
  using States = Array<State, Run>;
  using Results = Prefixes<Op, Run, Exclusive>;
  static constexpr bool kHasPlainRuns = HasPlainRuns<Op> && !Continued;
  static constexpr bool kPersistent = Scope == ScanScope::persistent;
  static constexpr bool kStagesInputs = Staged % (1 << Job::kInputs) != 0;
  static constexpr bool kStagesOutputs = Staged >> Job::kInputs != 0;

  template <class Read>
  using Loaded = Array<Bits<typename Read::Stored>, Run>;
  using LoadedRun = typename Job::template PerInput<Loaded>;

  struct Tag {
    uint32_t value;
  };

  MONOFOLD_DEVICE static const Op& op(const Arguments& call) {
    return call.arrays.parameters.template as<Op>();
  }

  MONOFOLD_DEVICE static Slots<State> slots_of(const Arguments& call, const Tile& tile,
                                               uint32_t tag) {
    return {call.scratch.tagged + 1 + tile.sequence(), call.arrays.layout.kept.count, tag,
            call.tiling.back_off_nanoseconds};
  }

  MONOFOLD_DEVICE static void prefetch_later_tile(const Arguments& call) {
    const uint32_t block = block_index() + call.tiling.prefetch_blocks;
    if (block == block_index() || block >= grid_size() ||
        thread_index() >= call.tiling.across.value())
      return;
    const Tile later(call, static_cast<int>(block));
    later.prefetch();
    if (Scope == ScanScope::grid && later.part + 1 < call.tiling.parts && !later.is_idle()) {
      slots_of(call, later, 0).prefetch(later.part);
    }
  }

  // The readers or writers of operands First to End - 1, in a Tuple.
  template <int First, int End, class... Later>
  MONOFOLD_DEVICE static auto accessors(const Tile& tile, const Later&... later) {
    if constexpr (First == End) {
      return Tuple<Later...>(later...);
    } else if constexpr (First < Job::kInputs) {
      return accessors<First, End - 1>(tile, tile.template reader<End - 1, Run>(), later...);
    } else {
      return accessors<First, End - 1>(tile, tile.template writer<End - 1, Run>(), later...);
    }
  }

  template <class Accessors>
  MONOFOLD_DEVICE static LoadedRun load(const Accessors& inputs, int member, int run) {
    LoadedRun loaded;
    for_each_index<Job::kInputs>([&]<int I>(Index<I> i) {
      if constexpr (!Job::template is_constant<I>())
        field(i, loaded) = field(i, inputs)(member, run * Run);
    });
    return loaded;
  }

  MONOFOLD_DEVICE static int64_t first_index(const Arguments& call) {
    return Continued ? call.arrays.layout.first_index : 0;
  }

  MONOFOLD_DEVICE static Array<typename Op::Input, Run> inputs_of(const Arguments& call,
                                                                  const LoadedRun& loaded) {
    Array<typename Op::Input, Run> inputs;
    MONOFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      inputs[k] = Job::input([&]<int I>(Index<I> i) {
        if constexpr (Job::template is_constant<I>()) {
          return Job::template constant<I>(call.arrays.parameters);
        } else {
          return from_bits<typename Job::template Stored<I>>(field(i, loaded)[k]);
        }
      });
    }
    return inputs;
  }

  // The scan of a run by itself. Elements that do not exist reach no result that is stored.
  MONOFOLD_DEVICE static States scan_run(const Arguments& call, const LoadedRun& loaded,
                                         int64_t position) {
    const auto inputs = inputs_of(call, loaded);
    States states;
    MONOFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      states[k] = lift(op(call), inputs[k], first_index(call) + position + k);
    }
    scan_in_registers(op(call), states);
    return states;
  }

  // Combines the results with the carry. After its lowest siblings, the last element is the total
  // of a newly completed subtree, and is stored at a height that no thread of this launch reads.
  MONOFOLD_DEVICE static void take_in_carry(const Arguments& call, const Tile& tile, int member,
                                            int run, Results& results) {
    const Layout& layout = call.arrays.layout;
    if (!tile.has_member(member)) return;
    State* totals = static_cast<State*>(call.tiling.carry) + tile.sequence(member);
    const auto take_in = [&](int64_t heights) {
      MONOFOLD_NO_UNROLL
      for (; heights != 0; heights &= heights - 1) {
        results.take_in(totals[count_trailing_ones(~heights) * layout.kept.count]);
      }
    };
    const int64_t lowest = layout.first_index & ((int64_t{1} << call.tiling.closed_height) - 1);
    take_in(lowest);
    const int64_t last = layout.folded.count - 1 - tile.position() - run * Run;
    if (last >= 0 && last < Run && tile.owns_sequence()) {
      State total = results.states()[0];
      MONOFOLD_UNROLL
      for (int k = 1; k < Run; k = 2 * k + 1) total = k == last ? results.states()[k] : total;
      totals[call.tiling.closed_height * layout.kept.count] = total;
    }
    take_in(layout.first_index - lowest);
  }

  template <class Accessors, class Result>
  MONOFOLD_DEVICE static void write(const Accessors& outputs, int member, int run,
                                    const Result& result) {
    for_each_index<Job::kOutputs>([&]<int Output>(Index<Output> output) {
      constexpr int kI = Job::kInputs + Output;
      field(output, outputs)(member, run * Run, [&](int k) {
        using Element = typename Tile::template Element<kI>;
        Element bits{};
        Job::output(result(k), [&]<int I>(Index<I>, auto value) {
          if constexpr (I == kI) bits = bit_cast<Element>(value);
        });
        return bits;
      });
    });
  }

  template <class Accessors>
  MONOFOLD_DEVICE static void store(const Arguments& call, const Tile& tile,
                                    const Accessors& outputs, int member, int run,
                                    Results results) {
    if constexpr (Continued) take_in_carry(call, tile, member, run, results);
    const int64_t count = Results::count_at(first_index(call) + tile.position() + run * Run);
    write(outputs, member, run,
          [&](int k) { return finish(op(call), results.states()[k], count + k); });
  }

  // Elements that do not exist are zeros here, which suit a plain run.
  template <class Load, class Accessors, class Siblings>
  MONOFOLD_DEVICE static void finish_plain_run(const Arguments& call, const Tile& tile,
                                               const LoadedRun& loaded, const Load& load_again,
                                               const Accessors& outputs, int member, int run,
                                               const Siblings& siblings) {
    const auto results = scan_plain_run<Exclusive>(
        op(call), inputs_of(call, loaded), [&] { return inputs_of(call, load_again()); },
        tile.position() + run * Run, siblings);
    write(outputs, member, run, [&](int k) { return results[k]; });
  }

  MONOFOLD_DEVICE static void scan_alone(const Arguments& call, const Tile& tile) {
    const auto inputs = accessors<0, Job::kInputs>(tile);
    LoadedRun runs[Batch];
    MONOFOLD_UNROLL
    for (int member = 0; member < Batch; ++member) runs[member] = load(inputs, member, 0);
    if constexpr (kStagesInputs && kStagesOutputs) sync_block();
    const auto outputs = accessors<Job::kInputs, Job::kOperands>(tile);
    MONOFOLD_UNROLL
    for (int member = 0; member < Batch; ++member) {
      if constexpr (kHasPlainRuns) {
        finish_plain_run(
            call, tile, runs[member], [&] { return runs[member]; }, outputs, member, 0,
            [](const auto&) {});
      } else {
        store(call, tile, outputs, member, 0, Results(op(call), scan_run(call, runs[member], 0)));
      }
    }
  }

  MONOFOLD_DEVICE static void scan_in_group(const Arguments& call, const Tile& tile) {
    const auto inputs = accessors<0, Job::kInputs>(tile);
    const auto scan = [&](int run) {
      return scan_run(call, load(inputs, 0, run), tile.position() + run * Run);
    };
    // A single run is kept, and not read again.
    If<kHasPlainRuns, LoadedRun, States> kept;
    ThreadSiblings<Op, Runs> run_siblings;
    const auto totals = totals_of_runs<State, Runs>([&](int run) {
      if (Runs > 1 && !tile.reaches(run * Run)) return op(call).identity();
      if constexpr (kHasPlainRuns) {
        return op(call).fold_run(inputs_of(call, kept = load(inputs, 0, run)), Run,
                                 tile.position() + run * Run);
      } else {
        return (kept = scan(run))[Run - 1];
      }
    });
    if (kPersistent && call.tiling.prefetch_blocks != 0 && tile.part + 1 < call.tiling.parts) {
      Tile(call, (tile.part + 1) * call.tiling.strips.value() + static_cast<int>(block_index()))
          .prefetch_runs();
    }
    if constexpr (kPersistent) sync_block();  // the part before is done with its totals
    const ScanGroup<Op> group(op(call), call.tiling, tile.x, tile.y, tile.is_idle());
    const State total =
        group.sweep_block(run_siblings.sweep(op(call), totals, ChunkEnds<State, false>{}, 0, 0));
    if constexpr (Scope == ScanScope::grid) {
      const uint32_t tag = shared<Tag>().value;
      group.sweep_parts(slots_of(call, tile, tag), tile.part, total, tile.owns_sequence());
      if (thread_index() == 0 && tile.part + 1 == call.tiling.parts) {
        retire_launch_tag(call.scratch.tagged, tag, call.tiling.strips.value());
      }
    }
    if constexpr (kPersistent) group.close_part(tile.part);
    if (tile.is_idle()) return;

    const auto outputs = accessors<Job::kInputs, Job::kOperands>(tile);
    State prefix = op(call).identity();
    if constexpr (AnyOrder<Op>) {
      group.template for_each_sibling<kPersistent>(
          tile.part, [&](State sibling) { prefix = op(call).combine(sibling, prefix); });
    }
    MONOFOLD_NO_UNROLL
    for (int run = 0; run < Runs && tile.reaches(run * Run); ++run) {
      const auto for_each_sibling = [&](const auto& visit) {
        run_siblings.for_each(run, visit);
        if constexpr (AnyOrder<Op>) {
          visit(prefix);
        } else {
          group.template for_each_sibling<kPersistent>(tile.part, visit);
        }
      };
      if constexpr (kHasPlainRuns) {
        // Results may have overwritten the stage of a single run.
        const auto load_again = [&] {
          return Runs == 1 && kStagesInputs ? kept : load(inputs, 0, run);
        };
        finish_plain_run(call, tile, Runs == 1 ? kept : load_again(), load_again, outputs, 0, run,
                         for_each_sibling);
      } else {
        Results results(op(call), Runs == 1 ? kept : scan(run));
        for_each_sibling([&](State sibling) { results.take_in(sibling); });
        store(call, tile, outputs, 0, run, results);
      }
    }
  }
};

}  // namespace monofold::detail::cuda
