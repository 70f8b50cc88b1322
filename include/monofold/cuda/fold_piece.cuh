// Folds the rows of one piece (see plan/pieces.hpp) whose states a block has in shared memory. A
// thread takes a short row and a warp a long one. A row that is cut leaves the totals of its grains
// in scratch memory, and whichever piece comes last folds them.
#pragma once

#include <monofold/cuda/block.cuh>
#include <monofold/plan/sparse_layout.hpp>

namespace monofold::detail::cuda {

template <class Op, class Offset, int Threads, int Capacity>
class PieceFolder {
  using State = typename Op::State;

 public:
  // Does all that can overlap with loading the entries.
  MONOFOLD_DEVICE PieceFolder(const Op& op, const Pieces& pieces, const Offset* offsets, Cut start,
                              Cut end)
      : op_(op),
        pieces_(pieces),
        offsets_(offsets + start.row),
        start_(start),
        entries_(static_cast<int>(end.entry - start.entry)),
        ending_rows_(static_cast<int>(end.row - start.row)),
        rows_(ending_rows_ + (end.row < pieces.rows ? 1 : 0)),
        next_(bounds(thread_index())) {
    if (thread_index() == 0) memory().long_row_count = 0;
  }

  MONOFOLD_DEVICE int entries() const { return entries_; }

  // Sets the state of entry `turn * Threads + thread_index()`.
  MONOFOLD_DEVICE void set(int turn, const State& state) {
    memory().states[padded(turn * Threads) + padded(thread_index())] = state;
  }

  // Calls finish(row, state) once for each row that is now complete. All threads call it.
  template <class Finish>
  MONOFOLD_DEVICE void fold(const Scratch& scratch, const Finish& finish) {
    sync_block();
    for (int row = thread_index(); row < rows_; row += Threads) {
      const Row mine = next_;
      next_ = bounds(row + Threads);
      if (!mine.is_cut() && mine.end - mine.begin <= kShortRow) {
        if (row < ending_rows_) finish(start_.row + row, fold_short(mine));
      } else if (mine.end > max(mine.begin, 0)) {
        memory().long_rows[fetch_add(&memory().long_row_count, 1)] = mine;
      }
    }
    sync_block();

    for (int i = warp_index(); i < memory().long_row_count; i += Threads / kWarpSize) {
      const Row row = memory().long_rows[i];
      if (row.is_cut()) {
        fold_cut_row(row, scratch, finish);
      } else {
        const int length = row.end - row.begin;
        const State total = fold_in_turn<kGrainHeight>(
            op_, ceil_div(length, kGpuGrain),
            [&](int g) { return fold_grain(row.begin + g * kGpuGrain, row.end); });
        if (lane_index() == 0) finish(start_.row + row.number, total);
      }
    }
  }

 private:
  static constexpr int kShortRow = 32;
  static constexpr int kGrainHeight = max(floor_log2(ceil_pow2(Capacity / kGpuGrain)), 5);

  // A row's entries within the piece. `begin` is negative if the row starts earlier.
  struct Row {
    int begin;
    int end;
    int number;
    bool continues;

    MONOFOLD_DEVICE bool is_cut() const { return begin < 0 || continues; }
  };

  // A gap after every 32 states keeps runs of any power of two out of each other's banks.
  MONOFOLD_DEVICE static constexpr int padded(int entry) { return entry + (entry >> 5); }

  struct Shared {
    State states[Capacity + Capacity / 32 + kGrainRun];
    Row long_rows[Capacity / kShortRow + 2];
    int long_row_count;
  };
  MONOFOLD_DEVICE static Shared& memory() { return shared<Shared>(); }

  MONOFOLD_DEVICE Row bounds(int row) const {
    if (row >= rows_) return {};
    const bool continues = row == ending_rows_;
    const int64_t begin = load_cached(offsets_ + row) - start_.entry;
    const int64_t end = continues ? entries_ : load_cached(offsets_ + row + 1) - start_.entry;
    return {static_cast<int>(max<int64_t>(begin, -1)), static_cast<int>(end), row, continues};
  }

  // A run that straddles a gap is read from one place further on after it.
  MONOFOLD_DEVICE State fold_run_at(int first, int count) const {
    const State* run = memory().states + padded(first);
    const int before_gap = 32 - (first & 31);
    Array<State, kGrainRun> states{};
    MONOFOLD_UNROLL
    for (int i = 0; i < kGrainRun; ++i) {
      if (i < count) states[i] = (i < before_gap ? run : run + 1)[i];
    }
    return fold_unrolled<kGrainRun>(op_, count, [&](int i) { return states[i]; });
  }

  MONOFOLD_DEVICE State fold_short(const Row& row) const {
    const int length = row.end - row.begin;
    if (length == 0) return op_.identity();
    return fold_unrolled<kShortRow / kGrainRun>(op_, ceil_div(length, kGrainRun), [&](int run) {
      return fold_run_at(row.begin + run * kGrainRun, length - run * kGrainRun);
    });
  }

  // Lane 0 gets the fold of the grain that starts at `first`, or of what `end` leaves of it.
  MONOFOLD_DEVICE State fold_grain(int first, int end) const {
    const int mine = first + lane_index() * kGrainRun;
    const State run = mine < end ? fold_run_at(mine, end - mine) : op_.identity();
    return fold_lanes(op_, run, ceil_div(end - first, kGrainRun));
  }

  template <class Finish>
  MONOFOLD_DEVICE void fold_cut_row(const Row& row, const Scratch& scratch,
                                    const Finish& finish) const {
    const int64_t number = start_.row + row.number;
    const int64_t row_start = offsets_[row.number];
    const int64_t grains = ceil_div<int64_t>(offsets_[row.number + 1] - row_start, kGpuGrain);
    State* totals = static_cast<State*>(scratch.plain) + pieces_.first_slot(number, row_start);

    const int begin = max(row.begin, 0);
    const int share = ceil_div(row.end - begin, kGpuGrain);
    State* mine = totals + (start_.entry + begin - row_start) / kGpuGrain;
    MONOFOLD_NO_UNROLL
    for (int g = 0; g < share; ++g) {
      const State total = fold_grain(begin + g * kGpuGrain, row.end);
      if (lane_index() == 0) mine[g] = total;
    }

    uint32_t* ticket = scratch.tickets + pieces_.home(number, row_start);
    const bool is_last = lane_index() == 0 && completes(ticket, static_cast<uint32_t>(share),
                                                        static_cast<uint32_t>(grains));
    sync_warp();
    if (!shuffle(is_last, 0)) return;
    const State total =
        fold_with_lanes<kWarpSize, 1>(op_, StoredStates<Op>{op_, totals}, 0, grains);
    if (lane_index() == 0) finish(number, total);
  }

  const Op& op_;
  const Pieces& pieces_;
  const Offset* offsets_;  // of the piece's rows
  Cut start_;
  int entries_;
  int ending_rows_;
  int rows_;  // those that end here, and the one after them
  Row next_;
};

}  // namespace monofold::detail::cuda
