// The left siblings of the runs of a tile (see ScanTilesTiling), in its block and in earlier parts.
//
// A part's number is read as digits. Level l holds the totals of aligned groups of parts, l digits
// long, each published by the group's last part. A sibling is folded from the totals on one level,
// so a part waits only for totals, never for another's prefix: there is no chain.
#pragma once

#include <monofold/core/plain_runs.hpp>
#include <monofold/detail/scan/slots.cuh>
#include <monofold/detail/scan/tilings.hpp>

namespace monofold::detail::cuda {

// The threads that share this thread's sequence. All threads of the block call the sweeps.
template <class Op>
class ScanGroup {
  using State = typename Op::State;

 public:
  // An idle thread has no sequence.
  MONOFOLD_DEVICE ScanGroup(const Op& op, const ScanTilesTiling& tiling, int x, int y, bool idle)
      : op_(op),
        tiling_(tiling),
        totals_(in_shared<State>(
            in_register(first_shared_line() + tiling.totals_at + x * int{sizeof(State)}))),
        y_(y),
        idle_(idle) {}

  // Leaves each thread's entry with the largest subtree that ends with its run, and returns that.
  MONOFOLD_DEVICE State sweep_block(State total) const {
    if (!idle_) in_block(y_) = total;
    sync_block();
    MONOFOLD_NO_UNROLL
    for (int width = 1; 2 * width <= tiling_.down; width *= 2) {
      if (!idle_ && (~y_ & (2 * width - 1)) == 0) {
        in_block(y_) = total = op_.combine(in_block(y_ - width), total);
      }
      sync_block();
    }
    return total;
  }

  // `total` is what sweep_block gave. Where strips overlap, only the owner of a column publishes.
  MONOFOLD_DEVICE void sweep_parts(const Slots<State>& slots, int part, State total,
                                   bool owns) const {
    const bool publishes = owns && !idle_ && y_ == tiling_.down - 1 && part + 1 < tiling_.parts;
    // Later parts wait for the totals that this part completes, so publish those first.
    const int closed_levels = count_trailing_ones(part) / kPartDigitBits;
    MONOFOLD_NO_UNROLL
    for (int level = 0;; ++level) {
      const int done = level * kPartDigitBits;
      if (publishes) slots.publish(slot(level, part), total);
      find_siblings(slots, part, done,
                    level < closed_levels ? done + kPartDigitBits : count_ones(part));
      sync_block();
      if (level == closed_levels) return;
      MONOFOLD_NO_UNROLL
      for (int i = done; publishes && i < done + kPartDigitBits; ++i) {
        total = op_.combine(before_block(i), total);
      }
    }
  }

  // Replaces sweep_parts in a persistent block, which keeps earlier parts' totals in shared memory,
  // by height. This part reads no sibling at the height that it writes, so no barrier is needed.
  MONOFOLD_DEVICE void close_part(int part) const {
    if (idle_ || y_ != 0) return;
    State total = in_block(tiling_.down - 1);
    int height = 0;
    MONOFOLD_NO_UNROLL
    for (; (part >> height & 1) != 0; ++height) total = op_.combine(before_block(height), total);
    before_block(height) = total;
  }

  // Lowest first.
  template <bool Persistent, class Visit>
  MONOFOLD_DEVICE void for_each_sibling(int part, const Visit& visit) const {
    MONOFOLD_NO_UNROLL
    for (int y = y_; y != 0; y &= y - 1) visit(in_block(y - 1));
    if constexpr (Persistent) {
      MONOFOLD_NO_UNROLL
      for (; part != 0; part &= part - 1) visit(before_block(count_trailing_ones(~part)));
    } else {
      MONOFOLD_NO_UNROLL
      for (int i = 0; i < count_ones(part); ++i) visit(before_block(i));
    }
  }

 private:
  MONOFOLD_DEVICE State& in_block(int y) const { return totals_[y * tiling_.across.value()]; }
  MONOFOLD_DEVICE State& before_block(int i) const {
    return totals_[block_size() + i * tiling_.across.value()];
  }

  MONOFOLD_DEVICE int slot(int level, int part) const {
    return first_part_slot(level, tiling_.parts) + (part >> (level * kPartDigitBits));
  }

  // Sibling i goes with the i-th set bit of the part's number. The highest come first, as they are
  // the likeliest to be ready.
  MONOFOLD_DEVICE void find_siblings(const Slots<State>& slots, int part, int first,
                                     int end) const {
    constexpr int kMost = 1 << (kPartDigitBits - 1);
    // What a thread awaits at once has to fit its registers.
    constexpr int kAtOnce = floor_pow2((HasPlainRuns<Op> ? 4 : 1) * kMost / Words<State>::kCount);
    MONOFOLD_NO_UNROLL
    for (int i = end - 1 - y_; !idle_ && i >= first; i -= tiling_.down) {
      int bits = part;
      MONOFOLD_NO_UNROLL
      for (int lower = 0; lower < i; ++lower) bits &= bits - 1;
      const int height = count_trailing_ones(~bits);
      const int count = 1 << height % kPartDigitBits;
      const int start = slot(height / kPartDigitBits, bits & (bits - 1));
      before_block(i) =
          fold_unrolled<kMost / kAtOnce>(op_, ceil_div(count, kAtOnce), [&](int turn) {
            const int left = count - turn * kAtOnce;
            const auto totals = slots.template await<kAtOnce>(start + turn * kAtOnce, left);
            return fold_unrolled<kAtOnce>(op_, left, [&](int k) { return totals[k]; });
          });
    }
  }

  const Op& op_;
  const ScanTilesTiling& tiling_;
  State* totals_;
  int y_;
  bool idle_;
};

}  // namespace monofold::detail::cuda
