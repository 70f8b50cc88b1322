// top_k for any k, after selections have found each sequence's last candidate. It gathers the
// candidates in any order, and sorts them by merging.
#pragma once

#include <monofold/detail/device/intrinsics.cuh>
#include <monofold/detail/select/tilings.hpp>

namespace monofold::detail::cuda {

template <int Threads>
struct SortTopK {
  using Arguments = KernelArguments<TopKSortTiling, 3>;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const TopKSortTiling& tiling = call.tiling;
    const int64_t sequences = call.arrays.layout.kept.count;
    const int64_t length = tiling.run == 0 ? call.arrays.layout.folded.count : tiling.goal.k;
    const bool is_across = tiling.run == 0 && tiling.in_columns;
    MONOFOLD_NO_UNROLL
    for (int64_t i = int64_t{block_index()} * Threads + thread_index(); i < sequences * length;
         i += int64_t{grid_size()} * Threads) {
      const int64_t sequence = is_across ? i % sequences : i / length;
      const int64_t place = is_across ? i / sequences : i % length;
      if (tiling.run == 0) {
        gather(call, sequence, place);
      } else if (tiling.run < tiling.goal.k) {
        merge(tiling, sequence * length, place);
      } else {
        store(call, sequence, place, tiling.from[i].position);
      }
    }
  }

 private:
  MONOFOLD_DEVICE static char* at(const Arguments& call, int operand, int64_t sequence,
                                  int64_t place) {
    const Operand& array = call.arrays.operands[operand];
    return array.sequence(call.arrays.layout, sequence) + place * array.folded_strides[0];
  }

  MONOFOLD_DEVICE static void gather(const Arguments& call, int64_t sequence, int64_t position) {
    const TopKGoal& goal = call.tiling.goal;
    const TopCandidate own{goal.keys.of(goal.keys.bits_at(at(call, 0, sequence, position))),
                           position};
    TopThreshold& threshold = goal.thresholds[sequence];
    if (threshold.last < own) return;
    // Only a race on x could bring more.
    const auto place = static_cast<int64_t>(fetch_add(&threshold.taken, uint64_t{1}));
    if (place < goal.k) call.tiling.to[sequence * goal.k + place] = own;
  }

  // Its new place is after the candidates before it in its own run, and in the sibling run.
  MONOFOLD_DEVICE static void merge(const TopKSortTiling& tiling, int64_t first, int64_t place) {
    const TopCandidate* all = tiling.from + first;
    const TopCandidate own = all[place];
    const int64_t sibling = min((place & -tiling.run) ^ tiling.run, tiling.goal.k);
    int64_t low = sibling;
    MONOFOLD_NO_UNROLL
    for (int64_t high = min(sibling + tiling.run, tiling.goal.k); low < high;) {
      const int64_t middle = (low + high) / 2;
      all[middle] < own ? low = middle + 1 : high = middle;
    }
    tiling.to[first + (place & ~tiling.run) + (low - sibling)] = own;
  }

  MONOFOLD_DEVICE static void store(const Arguments& call, int64_t sequence, int64_t place,
                                    int64_t position) {
    call.tiling.goal.keys.copy(at(call, 0, sequence, position), at(call, 1, sequence, place));
    char* index = at(call, 2, sequence, place);
    call.tiling.index_bytes == 4 ? store_element(index, static_cast<int32_t>(position))
                                 : store_element(index, position);
  }
};

}  // namespace monofold::detail::cuda
