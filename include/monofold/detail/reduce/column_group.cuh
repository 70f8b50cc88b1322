// The tree order down a column of threads (see ColumnGrid).
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/reduce/tilings.hpp>

namespace monofold::detail::cuda {

// The threads that share this thread's sequence. All threads of the block call each method.
template <class Op>
class ColumnGroup {
  using State = typename Op::State;

 public:
  // `totals` is shared memory with a state for each thread. Threads from `width` on stand idle.
  MONOFOLD_DEVICE ColumnGroup(const Op& op, const ColumnGrid& grid, int width, State* totals)
      : x(thread_index() % grid.across),
        y(thread_index() / grid.across),
        active(x < width && y < grid.down),
        op_(op),
        grid_(grid),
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
          return i == 0 ? state : mine[i * distance * grid_.across.value()];
        });
      }
    }
    return state;
  }

 private:
  const Op& op_;
  const ColumnGrid& grid_;
  State* totals_;
};

}  // namespace monofold::detail::cuda
