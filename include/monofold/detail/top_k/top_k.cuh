// top_k for any k, with a block or a warp for each sequence or part of one.
//
// A sequence is cut into runs. The k best elements lie in the k runs whose maxima are best, so the
// pass over memory only finds each run's maximum and selects among those. The winning runs are then
// read again. The threshold carries over from the first pass, and rejects most of their elements.
#pragma once

#include <monofold/detail/device/block.cuh>
#include <monofold/detail/top_k/selection.cuh>
#include <monofold/detail/top_k/sort.cuh>
#include <monofold/detail/top_k/sources.cuh>

namespace monofold::detail::cuda {

template <class Ranks, class Position, TopKScope Scope, TopKRuns Runs, int Run, int Unroll,
          int Slots, int SortedEach, bool Split>
struct TopK {
  using Arguments = KernelArguments<TopKTiling, 3>;
  static constexpr int kMaxThreads = kTopKMaxThreads;
  static constexpr int kMinBlocks =
      SortedEach * sizeof(typename Ranks::Rank) > 64 || Slots > 32 ? 1 : 2;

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
    Best best(tiling, selected(tiling, group));
    const int64_t first = int64_t{part} * tiling.part_runs;
    const auto runs = static_cast<int>(min<int64_t>(tiling.part_runs, sequence.runs - first));
    if constexpr (Scope == TopKScope::column) {
      select_side_by_side(call, strip, first, runs, best);
    } else if constexpr (Runs == TopKRuns::reduced) {
      const int64_t own = min(index, call.arrays.layout.kept.count - 1);
      const auto* values = static_cast<const typename Ranks::Element*>(tiling.maxima);
      select<Unroll>(typename Sequence::Maxima{values + own * tiling.maxima_pitch, first}, runs,
                     best);
    } else {
      select<Unroll>(typename Sequence::Runs{sequence, first}, runs, best);
    }
    if constexpr (Split) {
      if (!gather(call, strip, index, part, best)) return;
    }

    if constexpr (Run > 1) {
      Group::share(best.size(), [&](int i) { best_runs[i] = best[i]; });
      const typename Sequence::Elements elements{sequence, best_runs, best.size() * Run};
      select<kTopKMaxUnroll>(elements, elements.in_runs + sequence.loose, best);
    }
    sort_in_group<SortedEach, Group>(selected(tiling, group), best.size(), tiling.kept);
    if (Scope != TopKScope::block && tiling.writes_across) {
      sync_block();
      const int x = thread_index() % groups();
      write(call, strip * groups() + x, selected(tiling, x), thread_index() / groups());
    } else {
      write(call, index, selected(tiling, group), Group::index());
    }
  }

 private:
  using Rank = typename Ranks::Rank;
  using Group = ThreadGroup<Scope == TopKScope::block>;
  using Best = Selection<Rank, Group, Slots>;
  using Sequence = CutSequence<Ranks, Runs == TopKRuns::contiguous, Run>;
  static constexpr int kHandedOver = Scope == TopKScope::column ? Unroll * kWarpSize : 0;

  MONOFOLD_DEVICE static int groups() {
    return Scope == TopKScope::block ? 1 : block_size() / kWarpSize;
  }

  // A group's shared memory has the ranks that are handed over to it, those of the best runs, and
  // those of its selection.
  MONOFOLD_DEVICE static Rank* ranks_of(const TopKTiling& tiling, int group) {
    return reinterpret_cast<Rank*>(dynamic_shared() + group * (tiling.group_bytes / kVectorBytes));
  }
  MONOFOLD_DEVICE static Rank* selected(const TopKTiling& tiling, int group) {
    return ranks_of(tiling, group) + kHandedOver + (Run > 1 ? tiling.kept : 0);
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

  // A group's worth of threads write a sequence's results, this one from `first` on.
  MONOFOLD_DEVICE static void write(const Arguments& call, int64_t index, const Rank* best,
                                    int first) {
    const auto& [x, values, indices] = call.arrays.operands;
    if (index >= call.arrays.layout.kept.count) return;
    const char* input = x.sequence(call.arrays.layout, index);
    char* value = values.sequence(call.arrays.layout, index) + first * values.folded_strides[0];
    char* place = indices.sequence(call.arrays.layout, index) + first * indices.folded_strides[0];
    MONOFOLD_NO_UNROLL
    for (int i = first; i < call.tiling.k; i += Group::count()) {
      const Rank rank = best[i];
      *reinterpret_cast<typename Ranks::Element*>(value) =
          Ranks::value(rank, input, x.folded_strides[0]);
      *reinterpret_cast<Position*>(place) = static_cast<Position>(Ranks::position(rank));
      value += Group::count() * values.folded_strides[0];
      place += Group::count() * indices.folded_strides[0];
    }
  }
};

}  // namespace monofold::detail::cuda
