// top_k for any k, with a block or a warp for each sequence or part of one.
//
// A sequence is cut into runs. The k best elements lie in the k runs whose maxima are best, so the
// pass over memory only finds each run's maximum and selects among those. The winning runs are then
// read again. The threshold carries over from the first pass, and rejects most of their elements.
#pragma once

#include <monofold/detail/device/block.cuh>
#include <monofold/detail/top_k/selection.cuh>
#include <monofold/detail/top_k/sources.cuh>

namespace monofold::detail::cuda {

template <class Ranks, class Position, TopKScope Scope, bool Contiguous, int Run, int Unroll,
          bool Split>
struct TopK {
  using Arguments = KernelArguments<TopKTiling, 3>;
  static constexpr int kMaxThreads = kTopKMaxThreads;
  static constexpr int kMinBlocks = 2;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const TopKTiling& tiling = call.tiling;
    // Blocks that run at the same time take the same part of neighbouring sequences.
    const auto strips = static_cast<uint32_t>(tiling.strips);
    const int64_t strip = Split ? block_index() % strips : block_index();
    const auto part = static_cast<int>(Split ? block_index() / strips : 0);
    const int group = Scope == TopKScope::block ? 0 : warp_index();
    const int64_t index = strip * groups() + group;
    const Sequence sequence = sequence_at(call, index);

    Rank* best_runs = ranks_of(tiling, group) + kHandedOver;
    Best best(tiling, memory_of(tiling, group), best_runs + (Run > 1 ? tiling.kept : 0));
    const int64_t first = int64_t{part} * tiling.part_runs;
    const auto runs = static_cast<int>(min<int64_t>(tiling.part_runs, sequence.runs - first));
    if constexpr (Scope == TopKScope::column) {
      select_side_by_side(call, strip, first, runs, best);
    } else {
      select<Unroll>(typename Sequence::Runs{sequence, first}, runs, best);
    }
    if constexpr (Split) {
      if (!gather(call, strip, index, part, best)) return;
    }
    if (index >= call.arrays.layout.kept.count) return;

    if constexpr (Run > 1) {
      Group::share(best.size(), [&](int i) { best_runs[i] = best[i]; });
      const typename Sequence::Elements elements{sequence, best_runs, best.size() * Run};
      select<kTopKMaxUnroll>(elements, elements.in_runs + sequence.loose, best);
    }
    best.sort();
    write(call, 1, index,
          [&](int i) { return Ranks::value(best[i], sequence.data, sequence.stride()); });
    write(call, 2, index, [&](int i) { return static_cast<Position>(Ranks::position(best[i])); });
  }

 private:
  using Rank = typename Ranks::Rank;
  using Group = ThreadGroup<Scope == TopKScope::block>;
  using Best = Selection<Rank, Group>;
  using Sequence = CutSequence<Ranks, Contiguous, Run>;
  static constexpr int kHandedOver = Scope == TopKScope::column ? Unroll * kWarpSize : 0;

  MONOFOLD_DEVICE static int groups() {
    return Scope == TopKScope::block ? 1 : block_size() / kWarpSize;
  }

  // A group's shared memory has its selection's counters, and then ranks: those that are handed
  // over to it, those of the best runs, and its selection's.
  MONOFOLD_DEVICE static char* memory_of(const TopKTiling& tiling, int group) {
    return reinterpret_cast<char*>(dynamic_shared()) + group * tiling.group_bytes;
  }
  MONOFOLD_DEVICE static Rank* ranks_of(const TopKTiling& tiling, int group) {
    return reinterpret_cast<Rank*>(memory_of(tiling, group) + kTopKCounterBytes);
  }

  // Groups past the last sequence take it again, since their block's barriers need them.
  MONOFOLD_DEVICE static Sequence sequence_at(const Arguments& call, int64_t index) {
    const Layout& layout = call.arrays.layout;
    return {layout, call.arrays.operands[0], min(index, layout.kept.count - 1)};
  }

  template <int Count, class Source>
  MONOFOLD_DEVICE static void select(const Source& source, int items, Best& best) {
    best.template select<Count>(items, [&](int first) {
      return load_ranks<Count>(source, first + Group::index(), Group::count(), items);
    });
  }

  // Neighbouring threads load neighbouring columns, and hand the ranks over to those columns'
  // warps.
  MONOFOLD_DEVICE static void select_side_by_side(const Arguments& call, int64_t strip,
                                                  int64_t first_run, int runs, Best& best) {
    const int x = thread_index() % groups();
    const int y = thread_index() / groups();
    const Sequence column = sequence_at(call, strip * groups() + x);
    best.template select<Unroll>(runs, [&](int first) {
      auto ranks = load_ranks<Unroll>(typename Sequence::Runs{column, first_run}, first + y,
                                      kWarpSize, runs);
      sync_block();
      MONOFOLD_UNROLL
      for (int i = 0; i < Unroll; ++i) ranks_of(call.tiling, x)[i * kWarpSize + y] = ranks[i];
      sync_block();
      MONOFOLD_UNROLL
      for (int i = 0; i < Unroll; ++i) {
        ranks[i] = ranks_of(call.tiling, warp_index())[i * kWarpSize + lane_index()];
      }
      return ranks;
    });
  }

  // Merges the parts' selections up a tree, each node by the last block to reach it. True in the
  // block that is left with the whole sequences'. A node's list takes the place of its first
  // child's, and its ticket is that of the part where its second child starts.
  MONOFOLD_DEVICE static bool gather(const Arguments& call, int64_t strip, int64_t index, int part,
                                     Best& best) {
    const TopKTiling& tiling = call.tiling;
    const auto list = [&](int of_part) {
      return static_cast<Rank*>(call.scratch.plain) +
             (index * tiling.parts + of_part) * tiling.kept;
    };
    uint32_t* tickets = call.scratch.tickets + strip * tiling.parts;
    MONOFOLD_NO_UNROLL
    for (int span = 1; span < tiling.parts; span *= tiling.fan_in) {
      const int first = part - part % (span * tiling.fan_in);
      const int children = min(tiling.fan_in, ceil_div(tiling.parts - first, span));
      if (children == 1) continue;
      Group::share(tiling.kept, [&](int i) { list(part)[i] = i < best.size() ? best[i] : Rank{}; });
      if (!is_last_block(tickets + first + span, children)) return false;
      select<kTopKMaxUnroll>(RankLists<Rank>{list(first), tiling.kept, span},
                             children * tiling.kept, best);
      part = first;
    }
    return true;
  }

  template <class Result>
  MONOFOLD_DEVICE static void write(const Arguments& call, int operand, int64_t index,
                                    const Result& result) {
    const Operand& array = call.arrays.operands[operand];
    char* first = array.sequence(call.arrays.layout, index);
    Group::share(call.tiling.k, [&](int i) {
      *reinterpret_cast<decltype(result(i))*>(first + i * array.folded_strides[0]) = result(i);
    });
  }
};

}  // namespace monofold::detail::cuda
