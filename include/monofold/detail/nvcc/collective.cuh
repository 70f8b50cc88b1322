// A reduction and a scan by the threads of a group: a warp, or a block.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/description.hpp>
#include <monofold/detail/scan/tree.cuh>

namespace monofold::detail::cuda {

inline constexpr int kEveryItem = highest<int>();

// A group has size() threads, of which this is number rank(). All of them call:
//   State fold(op, state, threads)       gives each the fold of the first threads' states
//   void for_each_sibling(op, state, visit)    visits this thread's left siblings, lowest first
struct WarpGroup {
  MONOFOLD_DEVICE static int rank() { return lane_index(); }
  MONOFOLD_DEVICE static int size() { return kWarpSize; }

  template <class Op, class State>
  MONOFOLD_DEVICE static State fold(const Op& op, const State& state, int threads) {
    return shuffle(fold_warp(op, state, threads), 0);
  }

  // Returns the total of all lanes.
  template <class Op, class State, class Visit>
  MONOFOLD_DEVICE static State for_each_sibling(const Op& op, const State& state,
                                                const Visit& visit) {
    LaneSiblings<Op, floor_log2(kWarpSize)> siblings;
    const State total = siblings.sweep(op, state, ChunkEnds<State, false>{}, 0, 0);
    siblings.for_each(visit);
    return total;
  }
};

struct BlockGroup {
  MONOFOLD_DEVICE static int rank() { return thread_index(); }
  MONOFOLD_DEVICE static int size() { return block_size(); }

  template <class Op, class State>
  MONOFOLD_DEVICE static State fold(const Op& op, const State& state, int threads) {
    const State total = fold_warp(op, state, threads - warp_index() * kWarpSize);
    return WarpGroup::fold(op, gather_warp_totals(op, total), ceil_div(threads, kWarpSize));
  }

  template <class Op, class State, class Visit>
  MONOFOLD_DEVICE static void for_each_sibling(const Op& op, const State& state,
                                               const Visit& visit) {
    State node = gather_warp_totals(op, WarpGroup::for_each_sibling(op, state, visit));
    // A subtree's total is in the lane of its first warp.
    for (int width = 1; width <= warp_index(); width *= 2) {
      const State sibling = shuffle(node, warp_index() & -(2 * width));
      if ((warp_index() & width) != 0) visit(sibling);
      node = op.combine(node, shuffle_xor(node, width));
    }
  }

 private:
  template <class State>
  struct Totals {
    State of[kWarpSize];
  };

  // Lane i of every warp gets the total that lane 0 of warp i has.
  template <class Op, class State>
  MONOFOLD_DEVICE static State gather_warp_totals(const Op& op, const State& total) {
    auto& totals = shared<Totals<State>>();
    if (lane_index() == 0) totals.of[warp_index()] = total;
    sync_block();
    const State dealt = lane_index() < size() / kWarpSize ? totals.of[lane_index()] : op.identity();
    sync_block();
    return dealt;
  }
};

template <class Group, class Op, int Items>
class Collective {
  static_assert(is_usable<Op>());
  static_assert(Items == floor_pow2(Items),
                "a thread's items are a subtree, so their number must be a power of two");
  using Input = typename Op::Input;
  using State = typename Op::State;
  using Output = typename Op::Output;

 public:
  MONOFOLD_DEVICE Collective(const Op& op, int count, int64_t first_index)
      : op_(op),
        count_(clamp(count, 0, Group::size() * Items)),
        position_(Group::rank() * Items),
        mine_(clamp(count_ - position_, 0, Items)),
        index_(first_index + position_) {}

  MONOFOLD_DEVICE Output reduce(const Input (&items)[Items]) const {
    Array<Input, Items> run{};
    MONOFOLD_UNROLL
    for (int k = 0; k < Items; ++k) {
      if (k < mine_) run[k] = items[k];
    }
    const State state = mine_ > 0 ? fold_run(op_, run, mine_, index_) : op_.identity();
    return result(Group::fold(op_, state, ceil_div(count_, Items)), count_);
  }

  template <bool Exclusive>
  MONOFOLD_DEVICE void scan(const Input (&items)[Items], Output (&results)[Items]) const {
    Array<State, Items> states;
    MONOFOLD_UNROLL
    for (int k = 0; k < Items; ++k) {
      states[k] = k < mine_ ? lift(op_, items[k], index_ + k) : op_.identity();
    }
    scan_in_registers(op_, states);
    Prefixes<Op, Items, Exclusive> prefixes(op_, states);
    Group::for_each_sibling(op_, states[Items - 1],
                            [&](const State& sibling) { prefixes.take_in(sibling); });
    MONOFOLD_UNROLL
    for (int k = 0; k < Items; ++k) {
      if (k < mine_) results[k] = result(prefixes.states()[k], prefixes.count_at(position_ + k));
    }
  }

 private:
  MONOFOLD_DEVICE Output result(const State& state, int64_t count) const {
    Output output = finish(op_, state, count);
    for_each_index<kFieldCount<Output>>([&]<int I>(Index<I> i) {
      field(i, output) = convert_result<Field<I, Output>>(field(i, output));
    });
    return output;
  }

  const Op& op_;
  int count_;
  int position_;
  int mine_;
  int64_t index_;
};

}  // namespace monofold::detail::cuda
