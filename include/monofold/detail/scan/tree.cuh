// The building blocks of a scan. Result i is element i combined with each left sibling on its way
// to the root, lowest first: one for each set bit of i. An upsweep finds the siblings.
#pragma once

#include <monofold/core/plain_runs.hpp>
#include <monofold/detail/device/warp.cuh>

namespace monofold::detail::cuda {

// Connects a chunk to the rest of its sequence. The left siblings of its first element lie before
// the chunk, and are read from `carry_in`. Those of the position after its end are written to
// `carry_out`. Every upsweep passes each left sibling through sibling().
template <class State, bool Chunked>
struct ChunkEnds {
  static constexpr int64_t kNowhere = -1;

  const State* carry_in;
  State* carry_out;
  int64_t stride;  // between heights
  int64_t begin;
  int64_t end;  // kNowhere, but in the tile that holds it: no other knows all its siblings

  // `position` is any position in the node, of this height, whose left sibling was computed.
  MONOFOLD_DEVICE State sibling(State computed, int height, int64_t position) const {
    if constexpr (Chunked) {
      if (position >> height == begin >> height) computed = carry_in[height * stride];
      if (position >> height == end >> height) carry_out[height * stride] = computed;
    }
    return computed;
  }
};

template <class Op, int N>
MONOFOLD_DEVICE void scan_in_registers(const Op& op, Array<typename Op::State, N>& states) {
  MONOFOLD_UNROLL
  for (int width = 1; width < (AnyOrder<Op> ? min(N, 2) : N); width *= 2) {
    MONOFOLD_UNROLL
    for (int k = 1; k < N; ++k) {
      if (AnyOrder<Op> || (k & width) != 0)
        states[k] = op.combine(states[(k & -width) - 1], states[k]);
    }
  }
}

// total_of(0) to total_of(Runs - 1), from one copy of its code.
template <class State, int Runs, class TotalOf>
MONOFOLD_DEVICE Array<State, Runs> totals_of_runs(const TotalOf& total_of) {
  Array<State, Runs> totals{};
  MONOFOLD_NO_UNROLL
  for (int run = 0; run < Runs; ++run) {
    // Shifting, where indexing would take the array out of registers.
    MONOFOLD_UNROLL
    for (int i = 0; i + 1 < Runs; ++i) totals[i] = totals[i + 1];
    totals[Runs - 1] = total_of(run);
  }
  return totals;
}

// The results of a run of elements, while they take in the run's left siblings.
template <class Op, int N, bool Exclusive>
class Prefixes {
  using State = typename Op::State;

 public:
  // From the inclusive scan of the run by itself.
  MONOFOLD_DEVICE Prefixes(const Op& op, const Array<State, N>& scanned) : op_(op) {
    MONOFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      states_[k] = !Exclusive ? scanned[k] : k > 0 ? scanned[k - 1] : op.identity();
    }
  }

  MONOFOLD_DEVICE void take_in(const State& sibling) {
    states_[0] = first_is_empty_ ? sibling : op_.combine(sibling, states_[0]);
    first_is_empty_ = false;
    MONOFOLD_UNROLL
    for (int k = 1; k < N; ++k) states_[k] = op_.combine(sibling, states_[k]);
  }

  MONOFOLD_DEVICE const Array<State, N>& states() const { return states_; }

  // How many elements the first state stands for, in a run that starts at this position.
  MONOFOLD_DEVICE static int64_t count_at(int64_t position) {
    return position + (Exclusive ? 0 : 1);
  }

 private:
  const Op& op_;
  Array<State, N> states_;
  bool first_is_empty_ = Exclusive;
};

// The left siblings among N neighbouring nodes that one thread holds.
template <class Op, int N>
class ThreadSiblings {
  using State = typename Op::State;

 public:
  // The nodes have the given height, and the first starts at `position`. Returns their total.
  template <int Count = N, int First = 0, class Ends>
  MONOFOLD_DEVICE State sweep(const Op& op, const Array<State, N>& nodes, const Ends& ends,
                              int height, int64_t position) {
    if constexpr (Count == 1) {
      return nodes[First];
    } else {
      constexpr int kHalf = Count / 2;
      constexpr int kLevel = floor_log2(kHalf);
      constexpr int kMiddle = First + kHalf;
      left_of_[kMiddle] = ends.sibling(sweep<kHalf, First>(op, nodes, ends, height, position),
                                       height + kLevel, position + (int64_t{kMiddle} << height));
      return op.combine(left_of_[kMiddle],
                        sweep<kHalf, kMiddle>(op, nodes, ends, height, position));
    }
  }

  template <class Visit>
  MONOFOLD_DEVICE void for_each(int node, const Visit& visit) const {
    MONOFOLD_UNROLL
    for (int width = 1; width < N; width *= 2) {
      State sibling = left_of_[width];
      MONOFOLD_UNROLL
      for (int right = 3 * width; right < N; right += 2 * width) {
        if (node >= right) sibling = left_of_[right];
      }
      if (node & width) visit(sibling);
    }
  }

 private:
  State left_of_[N];
};

// The left siblings among neighbouring nodes, one in each thread of a block. They stay in shared
// memory, for states that would take too many registers. Whole sequences only.
template <class Op, int Threads>
struct BlockSiblings {
  using State = typename Op::State;

  // All threads call it, and get the nodes' total.
  MONOFOLD_DEVICE State sweep(const Op& op, State node) {
    const int thread = thread_index();
    subtrees[thread] = node;
    // The first threads do each level, so that few warps have to.
    MONOFOLD_NO_UNROLL
    for (int width = 1; width < Threads; width *= 2) {
      width * kWarpSize * 2 <= Threads ? sync_block() : sync_warp();
      const int last = 2 * width * (thread + 1) - 1;
      if (last < Threads) subtrees[last] = op.combine(subtrees[last - width], subtrees[last]);
    }
    sync_block();
    return subtrees[Threads - 1];
  }

  State subtrees[Threads];  // the largest that ends with each thread's node
};

// The left siblings among neighbouring nodes, one in each of a warp's first 2^Height lanes.
template <class Op, int Height>
class LaneSiblings {
  using State = typename Op::State;

 public:
  // This lane's node has the given height and holds `position`. Returns the nodes' total,
  // unless only the first 2^levels lanes matter.
  template <class Ends>
  MONOFOLD_DEVICE State sweep(const Op& op, State node, const Ends& ends, int height,
                              int64_t position, int levels = Height) {
    MONOFOLD_UNROLL
    for (int level = 0; level < Height; ++level) {
      if (level == levels) break;
      const State other = shuffle_xor(node, 1 << level);
      const bool on_right = (lane_index() >> level & 1) != 0;
      left_[level] = ends.sibling(on_right ? other : node, height + level,
                                  position | int64_t{1} << (height + level));
      node = op.combine(left_[level], on_right ? node : other);
    }
    return node;
  }

  template <class Visit>
  MONOFOLD_DEVICE void for_each(const Visit& visit) const {
    MONOFOLD_UNROLL
    for (int level = 0; level < Height; ++level) {
      if (lane_index() >> level & 1) visit(left_[level]);
    }
  }

  MONOFOLD_DEVICE void list(State* siblings) const {
    for_each([&](const State& sibling) { *siblings++ = sibling; });
  }

 private:
  State left_[max(Height, 1)];
};

}  // namespace monofold::detail::cuda
