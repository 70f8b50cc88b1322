// Folds in the tree order that leave the total in every thread. Op is an Each, whose padding
// stands for whatever is missing.
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/rowwise/tilings.hpp>

namespace monofold::detail::cuda {

// Of this lane's state and that of the lane at a distance, the lower lane's first.
template <class Op>
MONOFOLD_DEVICE typename Op::State in_lane_order(const typename Op::State& mine,
                                                 const typename Op::State& theirs, int distance) {
  if constexpr (Op::kCommutes) return Op{}.combine(mine, theirs);
  const bool is_later = (lane_index() & distance) != 0;
  const typename Op::State earlier = is_later ? theirs : mine;
  const typename Op::State later = is_later ? mine : theirs;
  return Op{}.combine(earlier, later);
}

// Joins lanes at distances from `From` to under `To`.
template <class Op, int From, int To>
MONOFOLD_DEVICE typename Op::State butterfly(typename Op::State state) {
  MONOFOLD_UNROLL
  for (int distance = From; distance < To; distance *= 2)
    state = in_lane_order<Op>(state, shuffle_xor(state, distance), distance);
  return state;
}

// The fold of each lane's first state, then of each one's second, and so on. Two lanes that meet
// each take half of their pairs, so that a level costs half as much as the one before.
template <class Op, int Lanes, int Distance = 1, int Count>
MONOFOLD_DEVICE typename Op::State fold_interleaved(
    const Array<typename Op::State, Count>& states) {
  using State = typename Op::State;
  if constexpr (Count > 1 && Distance < Lanes) {
    const bool is_later = (lane_index() & Distance) != 0;
    Array<State, Count / 2> pairs;
    MONOFOLD_UNROLL
    for (int i = 0; i < Count / 2; ++i) {
      const State first = states[2 * i];
      const State second = states[2 * i + 1];
      const State kept = is_later ? second : first;
      const State given = is_later ? first : second;
      pairs[i] = in_lane_order<Op>(kept, shuffle_xor(given, Distance), Distance);
    }
    return fold_interleaved<Op, Lanes, 2 * Distance>(pairs);
  } else {
    // The lanes' low bits now tell which of the states they have.
    return fold_unrolled<Count>(Op{}, Count, [&](int i) {
      return butterfly<Op, 1, Distance>(butterfly<Op, Distance, Lanes>(states[i]));
    });
  }
}

// Joins the totals of a row's workers. All threads of the block call it.
template <int Lanes>
class WorkerTotals {
 public:
  template <class Op>
  MONOFOLD_DEVICE typename Op::State fold(typename Op::State total, int workers) {
    using State = typename Op::State;
    static_assert(sizeof(State) <= kRowSlotBytes);
    if (workers == 1) return total;
    // Calls take turns in two arrays, and so need one barrier.
    auto* totals = reinterpret_cast<State*>(shared<Slots>().of[turn_ ^= 1]);
    if constexpr (Lanes == 1) {
      totals[thread_index()] = total;
      sync_block();
      return fold_unrolled<kColumnWorkers>(
          Op{}, workers, [&](int i) { return totals[i * kWarpSize + lane_index()]; });
    } else {
      if (lane_index() == 0) totals[warp_index()] = total;
      sync_block();
      total = Op::padding();
      if (lane_index() < workers) total = totals[lane_index()];
      MONOFOLD_NO_UNROLL
      for (int distance = 1; distance < workers; distance *= 2)
        total = Op{}.combine(total, shuffle_xor(total, distance));
      return shuffle(total, 0);
    }
  }

 private:
  struct Slots {
    char of[2][(Lanes == 1 ? kColumnWorkers : 1) * kWarpSize * kRowSlotBytes];
  };

  int turn_ = 0;
};

}  // namespace monofold::detail::cuda
