// Plans the softmax of short rows and of columns, on a scan's tiles.
#pragma once

#include <monofold/detail/scan/tiles_plan.hpp>

namespace monofold::detail {

// Whether a state for each sequence is little beside the input.
inline bool states_fit_in_scratch(const Problem& problem, const Tuning& tuning) {
  constexpr int kInputPerState = 128;
  return problem.length() >= kInputPerState * problem.op.state_bytes / problem.input_bytes() ||
         problem.sequences() <= tuning.softmax_free_scratch_bytes / problem.op.state_bytes;
}

class SoftmaxRunsPlanner : ScanTilePlanner {
 public:
  using ScanTilePlanner::ScanTilePlanner;

  // The sequences lie along one axis. Nothing if they are too long for a block, and too many for
  // their states to be stored.
  std::optional<ScanTilesPlan> plan() {
    choose_softmax_run();
    const int64_t width = kept_.extents[0];
    const int64_t threads = sequence_threads();
    const bool is_narrow =
        width * element_size_ <= tuning_.softmax_narrow_bytes && is_across(0) == is_across(1);
    if (!has_columns() && threads <= most_threads_) {
      take_sequences(1);
    } else if (has_columns() && is_narrow && width * threads <= most_threads_) {
      take_sequences(static_cast<int>(width));
    } else if (has_columns() && least_strip() * threads <= most_threads_) {
      // Wider strips share fewer sectors.
      const bool widens = !is_aligned() && !is_small_ && element_size_ >= 4 && threads > 2;
      take_sequences(static_cast<int>(
          min<int64_t>(widens ? 4 * kWarpSize : kWarpSize, floor_pow2(most_threads_ / threads))));
    } else if (states_fit_in_scratch(problem_, tuning_)) {
      across_ = !has_columns() ? 1
                : is_narrow    ? static_cast<int>(width)
                               : tuning_.softmax_map_columns * (element_size_ < 4 ? 2 : 1);
      tiling_.down = max(tuning_.softmax_threads / across_, 1);
    } else {
      return std::nullopt;
    }
    // Unaligned rows of a wide slab are written in whole sectors only from shared memory.
    if (threads > tiling_.down && element_size_ >= 4 && !is_aligned() && !is_narrow &&
        is_across(0) && is_across(1) && !plan_.nested) {
      take_lines();
    }
    plan_launch();
    if (plan_.scope == ScanScope::thread) plan_.scope = ScanScope::block;
    plan_.launch.scratch = {};
    ScanStagePlanner stages(problem_, gpu_, plan_);
    stages.lay_out();
    stages.find_packed();
    if (constexpr int kBothOperands = 3; is_small_ && plan_.packed == kBothOperands) {
      plan_.staged = 0;
      plan_.staging = Staging::span;
    }
    const int totals = plan_.scope == ScanScope::block ? 2 * plan_.launch.threads : 0;
    plan_.launch.shared_bytes =
        kBankRowBytes + tiling_.totals_at + totals * problem_.op.state_bytes;
    return plan_;
  }

 private:
  void choose_softmax_run() {
    constexpr int kMostBatch = 8;
    choose_run();
    int run = min(tuning_.softmax_run_bytes / (problem_.op.state_bytes / 2), kMaxScanTileRun);
    plan_.scope = ScanScope::block;
    plan_.batch = 1;
    is_small_ =
        kept_.count * length_ < int64_t{gpu_.multiprocessors} * tuning_.softmax_small_elements;
    const int small_run = tuning_.softmax_small_run_bytes / (problem_.op.state_bytes / 2);
    if (length_ <= (is_small_ ? 2 * small_run : run + run / 2)) {
      plan_.scope = ScanScope::run;
      plan_.run = static_cast<int>(length_);
      plan_.batch = clamp((is_small_ ? small_run : run) / plan_.run, 1, kMostBatch);
      return;
    }
    // A shorter run spreads a small input over more threads.
    const int64_t across = has_columns() ? min<int64_t>(least_strip(), kept_.extents[0]) : 1;
    while (is_small_ && run > small_run && across * ceil_div(length_, run / 2) <= most_threads_)
      run /= 2;
    plan_.run = run;
  }

  bool is_aligned() const {
    const Operand& out = problem_.arrays.operands[1];
    return (address_of(out) | out.folded_strides[0]) % kSectorBytes == 0;
  }

  // Neighbouring blocks would share too many sectors of narrower ones.
  int least_strip() const {
    const int bytes =
        is_aligned() ? tuning_.softmax_aligned_strip_bytes : tuning_.softmax_unaligned_strip_bytes;
    return clamp(bytes / element_size_, 1, kWarpSize);
  }

  // About a block's threads, on a multiple of `unit` whole sequences.
  void take_sequences(int unit) {
    tiling_.down = static_cast<int>(sequence_threads());
    const int unit_threads = unit * tiling_.down;
    const int units = (tuning_.softmax_threads + unit_threads / 3) / unit_threads;
    across_ = unit * clamp(units, 1, most_threads_ / unit_threads);
  }

  const int most_threads_ = min(tuning_.softmax_most_threads, scan_tile_threads(1));
};

}  // namespace monofold::detail
