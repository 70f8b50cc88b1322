// The tree order down a column of threads, and down a column of blocks (see ColumnTeams).
#pragma once

#include <monofold/cuda/block.cuh>
#include <monofold/plan/reduce_tilings.hpp>

namespace monofold::detail::cuda {

// The threads that share this thread's sequence. All threads of the block call each method.
template <class Op>
class ColumnTeam {
  using State = typename Op::State;

 public:
  // `totals` is shared memory with a state for each thread. Threads from `width` on stand idle.
  MONOFOLD_DEVICE ColumnTeam(const Op& op, const ColumnTeams& teams, int width, State* totals)
      : x(thread_index() % teams.across),
        y(thread_index() / teams.across),
        active(x < width && y < teams.down),
        op_(op),
        teams_(teams),
        totals_(totals) {}

  const int x;
  const int y;
  const bool active;

  MONOFOLD_DEVICE bool leads() const { return active && y == 0; }

  // The leader gets the fold of the top `count` threads' states. A barrier must come between calls.
  MONOFOLD_DEVICE State fold(State state, int count) const {
    constexpr int kRadix = 4;
    State* mine = totals_ + thread_index();
    bool holds = active && y < count;
    MONOFOLD_NO_UNROLL
    for (int distance = 1; distance < count; distance *= kRadix) {
      // A thread writes once, and is then done, so one barrier a level is enough.
      if (holds && (y & (kRadix * distance - 1)) != 0) {
        *mine = state;
        holds = false;
      }
      sync_block();
      if (holds) {
        int members = 1;
        MONOFOLD_UNROLL
        for (int i = 1; i < kRadix; ++i) members += y + i * distance < count ? 1 : 0;
        state = fold_unrolled<kRadix>(op_, members, [&](int i) {
          return i == 0 ? state : mine[i * distance * teams_.across.value()];
        });
      }
    }
    return state;
  }

  // Folds the leaders' totals over the parts of a strip. True in the block that gets the result:
  // in each group, the last block to finish goes on.
  MONOFOLD_DEVICE bool gather(const Scratch& scratch, int64_t strip, int part, State& total) const {
    const int across = teams_.across.value();
    const int height = teams_.group_height;
    int count = teams_.parts.value();
    State* totals =
        static_cast<State*>(scratch.plain) + strip * (count + teams_.groups - 1) * across + x;
    uint32_t* tickets = scratch.tickets + strip * teams_.groups;
    MONOFOLD_NO_UNROLL
    while (count > 1) {
      if (leads()) totals[int64_t{part} * across] = total;
      part >>= height;
      const int members = min(1 << height, count - (part << height));
      if (!is_last_block(tickets + part, members)) return false;
      const int each = ceil_pow2(ceil_div(members, teams_.down));
      if (active && y * each < members) {
        total = fold_with_lanes<1, 1>(op_, StoredStates<Op>{op_, totals, across},
                                      (part << height) + y * each, min(each, members - y * each));
      }
      total = fold(total, ceil_div(members, each));
      totals += int64_t{count} * across;
      count = ((count - 1) >> height) + 1;
      tickets += count;
    }
    return true;
  }

 private:
  const Op& op_;
  const ColumnTeams& teams_;
  State* totals_;
};

}  // namespace monofold::detail::cuda
