// Folds in the tree order that leave the total in every thread. Op is an Each, whose padding
// stands for whatever is missing.
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/rowwise/program.hpp>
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

// Of lanes that fold a row together, with `Count` inputs to Op for each element. They take the
// inputs in turn, so that a shuffle serves all of them.
template <class Op, int Count, int Lanes>
struct LaneFold {
  static constexpr int kTurn = Lanes % Count == 0 ? Count : 1;
  using All = Each<Op, Count>;
  using Own = Each<Op, Count / kTurn>;
  using State = typename Own::State;

  // The fold of each lane's first packet, then of each one's second, and so on.
  template <int Packets>
  MONOFOLD_DEVICE static State of_packets(const Array<typename All::State, Packets>& packets) {
    return interleave<1>(bit_cast<Array<State, Packets * kTurn>>(packets));
  }

  MONOFOLD_DEVICE static typename All::State gather(const State& own) {
    Array<State, kTurn> all;
    const int first = Lanes == kWarpSize ? 0 : lane_index() & -kTurn;
    MONOFOLD_UNROLL
    for (int i = 0; i < kTurn; ++i) all[i] = kTurn == 1 ? own : shuffle(own, first + i);
    return bit_cast<typename All::State>(all);
  }

 private:
  // Two lanes that meet each take half of their states, so that a level costs half as much as the
  // one before.
  template <int Distance, int Left>
  MONOFOLD_DEVICE static State interleave(const Array<State, Left>& states) {
    if constexpr (Left > 1 && Distance < Lanes) {
      const bool is_later = (lane_index() & Distance) != 0;
      Array<State, Left / 2> pairs;
      MONOFOLD_UNROLL
      for (int i = 0; i < Left / 2; ++i) {
        const State first = states[2 * i];
        const State second = states[2 * i + 1];
        const State kept = is_later ? second : first;
        const State given = is_later ? first : second;
        pairs[i] = in_lane_order<Own>(kept, shuffle_xor(given, Distance), Distance);
      }
      return interleave<2 * Distance>(pairs);
    } else {
      // The lanes' low bits now tell which input they have, and then which packet.
      return fold_unrolled<Left>(Own{}, Left, [&](int i) {
        return butterfly<Own, kTurn, Distance>(butterfly<Own, Distance, Lanes>(states[i]));
      });
    }
  }
};

// Joins the totals of a row's workers, which are at most `Most`. All threads of the block call it.
template <int Lanes, int Most>
class WorkerTotals {
 public:
  template <class Fold>
  MONOFOLD_DEVICE typename Fold::State fold(const typename Fold::State& total, int workers) {
    using Op = typename Fold::Own;
    using State = typename Fold::State;
    static_assert(sizeof(typename Fold::All::State) <= kRowSlotBytes);
    if (workers == 1) return total;
    // Calls take turns in two arrays, and so need one barrier.
    auto* totals = reinterpret_cast<State*>(shared<Slots>().of[turn_ ^= 1]);
    if constexpr (Lanes == 1) {
      totals[thread_index()] = total;
      sync_block();
      return fold_unrolled<kColumnWorkers>(
          Op{}, workers, [&](int i) { return totals[i * kWarpSize + lane_index()]; });
    } else {
      // Each input has a line of `Most` totals, which spare lanes fill with padding.
      constexpr int kRun = Op::kCommutes ? 4 : Fold::kTurn;
      struct alignas(min<int>(kRun * sizeof(State), kVectorBytes)) Run {
        State items[kRun];
      };
      State* line = totals + lane_index() % Fold::kTurn * Most;
      const int rank = lane_index() / Fold::kTurn;
      const int worker = warp_index() + rank * workers;
      if (worker < Most) line[worker] = rank == 0 ? total : Op::padding();
      sync_block();
      const Run run = reinterpret_cast<const Run*>(line)[rank % (Most / kRun)];
      return butterfly<Op, Fold::kTurn, Fold::kTurn * Most / kRun>(
          fold_unrolled<kRun>(Op{}, kRun, [&](int i) { return run.items[i]; }));
    }
  }

 private:
  struct Slots {
    char of[2][(Lanes == 1 ? kColumnWorkers * kWarpSize : Most) * kRowSlotBytes];
  };

  int turn_ = 0;
};

}  // namespace monofold::detail::cuda
