// Plans the scan of columns and of short rows (see ScanTilesTiling).
#pragma once

#include <monofold/detail/scan/stages_plan.hpp>

#include <optional>

namespace monofold::detail {

inline constexpr int kMaxScanTileRun = 32;
// Kernels that nvcc has compiled cannot have runs as long as the sequences. The shortest get this.
inline constexpr int kPrecompiledShortRun = 4;

constexpr int register_bytes(int element_size) { return max(element_size, 4); }

// How many elements take so many bytes of registers, as inputs or as states.
constexpr int scan_tile_run(int bytes, int input_bytes, int state_bytes) {
  return min(floor_pow2(bytes / max(input_bytes, state_bytes)), kMaxScanTileRun);
}

class ScanTilePlanner {
 public:
  ScanTilePlanner(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning)
      : problem_(problem), gpu_(gpu), tuning_(tuning) {}

  // Nothing if the kernel for long rows suits the sequences better.
  std::optional<ScanTilesPlan> plan() {
    if (!choose_tiles()) return std::nullopt;
    if (!problem_.op.precompiled) ScanStagePlanner(problem_, gpu_, plan_).find_packed();
    return plan_;
  }

  // The one kernel that takes any problem.
  ScanTilesPlan plan_general() {
    constexpr int kLongestRun = 8;
    choose_run();
    plan_.scope = ScanScope::grid;
    plan_.batch = 1;
    plan_.run = min(run_for(tuning_.scan_tile_run_bytes), kLongestRun);
    plan_.nested = true;
    const int columns = has_columns() ? static_cast<int>(min<int64_t>(kept_.count, kWarpSize)) : 1;
    take_strips(min(columns, strip_in_registers()), tuning_.scan_tile_threads);
    plan_launch();
    plan_.scope = ScanScope::grid;
    plan_.launch.scratch.tagged_words = max<int64_t>(plan_.launch.scratch.tagged_words, 1);
    const int totals = plan_.launch.threads + (floor_log2(tiling_.parts) + 1) * across_;
    plan_.launch.shared_bytes = kBankRowBytes + totals * problem_.op.state_bytes;
    return plan_;
  }

 protected:
  bool choose_tiles() {
    choose_run();
    const int64_t width = kept_.extents[0];
    if (!has_columns()) {
      const bool few = kept_.count <= gpu_.multiprocessors;
      if (sequence_threads() > min(tuning_.scan_tile_row_threads, max_threads()) ||
          (few && length_ >= tuning_.scan_tile_few_rows_length) ||
          (has_plain_runs_ && length_ >= tuning_.scan_plain_row_length)) {
        return false;
      }
      take_whole_sequences(1);
    } else if (width <= strip_columns(element_size_) &&
               width * sequence_threads() <= max_threads()) {
      take_whole_sequences(static_cast<int>(width));
    } else if (sequence_threads() == 1) {
      take_whole_sequences(kWarpSize);
    } else if (try_persistent()) {
      return true;
    } else if (!try_staged()) {
      choose_run();
      take_strips(strip_in_registers(), tuning_.scan_tile_threads);
    }
    plan_launch();
    ScanStagePlanner(problem_, gpu_, plan_).lay_out();
    if (!problem_.op.precompiled) return true;
    stage_all_or_none();
    if (!tries_short_run_ || (plan_.staged != 0 && plan_.scope == ScanScope::block)) return true;
    tries_short_run_ = false;
    return choose_tiles();
  }

  // Stages take up to half of shared memory. The threads' totals and the parts' each take up to 1 /
  // kStatesShare.
  static constexpr int kStatesShare = 5;
  static constexpr int kMaxStrip = 128;
  static constexpr int kWantedBlocks = 3;
  static constexpr int kReservedSharedBytes = 768;
  static constexpr int kMaxRuns = 8;
  static constexpr int kMaxSequences = (1U << 31) - 1 - kMaxScanTileRun * scan_tile_threads(1);

  int run_for(int bytes) const {
    int each = 0;
    for (int i = 0; i < problem_.op.inputs; ++i) {
      each += problem_.constant[i] ? 0 : register_bytes(problem_.element_size(i));
    }
    return has_plain_runs_
               ? min(scan_tile_run(tuning_.scan_plain_run_bytes, each, problem_.op.plain_run_bytes),
                     tuning_.scan_plain_run)
               : scan_tile_run(bytes, each, problem_.op.state_bytes);
  }

  int strip_columns(int element_bytes) const {
    return min(floor_pow2(tuning_.scan_tile_strip_bytes / element_bytes), kMaxStrip);
  }

  void choose_run() {
    plan_ = {};
    plan_.nested = kept_.rank > 2 || kept_.count > kMaxSequences || is_scattered();
    for (int i = 0; i < problem_.op.inputs; ++i) {
      plan_.accesses[i] = problem_.constant[i] ? Access::constant : Access::strided;
    }
    plan_.run = run_for(tuning_.scan_tile_run_bytes);
    if (problem_.op.precompiled) {
      if (tries_short_run_) plan_.run = min(plan_.run, kPrecompiledShortRun);
      return;
    }
    is_small_ = kept_.count * length_ <
                int64_t{gpu_.multiprocessors} * tuning_.scan_tile_threads * plan_.run;
    if (is_small_) {
      // An input that cannot fill the GPU finishes sooner on more threads.
      plan_.run = min(plan_.run, tuning_.scan_tile_small_run);
    } else if (length_ <= longest_whole_run()) {
      plan_.scope = ScanScope::run;
      plan_.batch = max(plan_.run / static_cast<int>(length_), 1);
      plan_.run = static_cast<int>(length_);
    }
  }

  // A second run would be mostly empty, which costs more than the registers of a longer one do.
  int longest_whole_run() const {
    const int state_bytes = has_plain_runs_
                                ? problem_.op.plain_run_bytes
                                : max(problem_.op.plain_run_bytes, problem_.op.state_bytes);
    return state_bytes <= 8 && 2 * plan_.run == kMaxScanTileRun ? kMaxScanTileRun : plan_.run;
  }

  // An operator that nvcc has compiled has no kernels that stage only some operands.
  void stage_all_or_none() {
    const bool all = plan_.staged == (1 << problem_.operand_count()) - 1 && !plan_.nested;
    plan_.staged = all ? plan_.staged : 0;
    plan_.staging = all ? Staging::swizzled : Staging::span;
    plan_.nested = !all;
  }

  int max_states() const {
    return floor_pow2(gpu_.block_shared_bytes / kStatesShare / problem_.op.state_bytes);
  }
  int max_threads() const {
    return clamp(max_states(), kWarpSize,
                 has_plain_runs_ ? tuning_.scan_plain_threads : scan_tile_threads(plan_.runs));
  }
  int thread_length() const { return plan_.run * plan_.runs; }
  // The threads that a sequence takes.
  int64_t sequence_threads() const { return ceil_div(length_, thread_length()); }

  bool is_across(int operand) const {
    const int64_t across = std::abs(problem_.arrays.operands[operand].kept_strides[0]);
    return across != 0 && across < std::abs(problem_.arrays.operands[operand].folded_strides[0]);
  }

  // Whether the input's nearest elements belong to sequences that other blocks take.
  bool is_scattered() const {
    const Operand& x = problem_.arrays.operands[0];
    return kept_.rank == 2 && x.kept_strides[1] != 0 && !problem_.constant[0] &&
           std::abs(x.kept_strides[1]) <
               min(std::abs(x.kept_strides[0]), std::abs(x.folded_strides[0]));
  }

  // True if any operand is column-major. A thread's own run reads the others well enough.
  bool has_columns() const {
    for (int i = 0; i < problem_.operand_count(); ++i) {
      if (is_across(i)) return true;
    }
    return false;
  }

  // About a block's threads, on a multiple of `unit` sequences.
  void take_whole_sequences(int unit) {
    tiling_.down = static_cast<int>(sequence_threads());
    const int unit_threads = unit * tiling_.down;
    const int units = (tuning_.scan_tile_threads + unit_threads / 3) / unit_threads;
    across_ = unit * clamp(units, 1, max_threads() / unit_threads);
  }

  int strip_in_registers() const {
    const int affordable = floor_pow2(max_states() / (floor_log2(sequence_threads()) + 1));
    // Precompiled kernels take narrow columns this way too, however long they are.
    const int64_t wanted =
        problem_.op.precompiled ? min<int64_t>(kept_.count, kWarpSize) : kWarpSize;
    return min(affordable, static_cast<int>(wanted));
  }

  // Strips of at least so many columns, if scratch memory allows.
  void take_strips(int columns, int threads) {
    threads = min(threads, max_threads());
    if (columns * sequence_threads() <= min(threads * 3 / 2, max_threads())) {
      tiling_.down = static_cast<int>(sequence_threads());
      across_ = max(threads / tiling_.down / kWarpSize * kWarpSize, columns);
    } else {
      tiling_.down = max(floor_pow2(threads / columns), min_down());
      across_ = min(columns, max_threads() / tiling_.down);
    }
  }

  // With enough columns, a persistent block scans a whole strip and passes no totals to others. The
  // fewer threads share a column, the less they wait for each other.
  bool try_persistent() {
    if (is_small_ || problem_.op.precompiled || kept_.extents[0] < tuning_.scan_persistent_width ||
        !is_across(problem_.op.inputs)) {
      return false;
    }
    // Narrow rows that share sectors are better written whole, from shared memory.
    const int64_t width = kept_.extents[0];
    if (is_across(0) && width <= strip_columns(element_size_) &&
        width * element_size_ % kSectorBytes != 0 &&
        problem_.op.state_bytes <= max(element_size_, 4)) {
      return false;
    }
    const bool is_wide = problem_.op.state_bytes > 16;
    const int64_t wave = int64_t{gpu_.multiprocessors} * (is_wide ? 512 : 1024);
    // With the next part prefetched, about 500 threads keep a multiprocessor busy.
    const int64_t enough = int64_t{gpu_.multiprocessors} * 480;
    const auto busy_percent = [&](int down) {
      const int64_t threads = kept_.count * down;
      const int64_t busy = threads <= wave ? min(threads, enough) * 100 / enough
                                           : threads * 100 / round_up(threads, wave);
      return busy * sequence_threads() / round_up(sequence_threads(), down);
    };
    const int most_threads = clamp(max_states(), kWarpSize, scan_tile_threads(1));
    const int least_across =
        min(tuning_.scan_persistent_strip_bytes / min(element_size_, 4), kWarpSize);
    tiling_.down = 1;
    for (int down = 2; down * least_across <= most_threads &&
                       busy_percent(tiling_.down) < tuning_.scan_persistent_good_percent;
         down *= 2) {
      if (busy_percent(down) > busy_percent(tiling_.down)) tiling_.down = down;
    }
    across_ = min(max(tuning_.scan_persistent_threads / tiling_.down, kWarpSize),
                  most_threads / tiling_.down);
    const int64_t tiles =
        ceil_div(kept_.count, across_) * ceil_div(sequence_threads(), tiling_.down);
    if (busy_percent(tiling_.down) < tuning_.scan_persistent_busy_percent || tiles > kMaxSequences)
      return false;
    plan_launch();
    plan_.scope = ScanScope::persistent;
    const bool has_few_threads =
        kept_.count * tiling_.down <
        int64_t{gpu_.multiprocessors} * tuning_.scan_persistent_prefetch_threads;
    tiling_.prefetch_blocks = tiling_.down >= 8 && has_few_threads ? 1 : 0;
    plan_.launch = {tiling_.strips.value(), plan_.launch.threads, 1, {}};
    const int totals = plan_.launch.threads + (floor_log2(tiling_.parts) + 1) * across_;
    plan_.launch.shared_bytes = kBankRowBytes + totals * problem_.op.state_bytes;
    return true;
  }

  // Shared memory holds more than registers do, which keeps memory busy while tiles wait for each
  // other. False unless the operands all suit it.
  bool try_staged() {
    if (is_small_ || plan_.nested || problem_.op.precompiled) return false;
    ScanStagePlanner stages(problem_, gpu_, plan_);
    plan_.run = run_for(tuning_.scan_tile_staged_run_bytes);
    const int strip = strip_columns(stages.cell_bytes());
    plan_.runs =
        clamp(floor_pow2(tuning_.scan_tile_staged_bytes / (plan_.run * stages.cell_bytes())), 2,
              kMaxRuns);
    while (plan_.runs > 2 && thread_length() >= length_) plan_.runs /= 2;
    const int64_t width = kept_.extents[0];
    if (width <= strip * 3 / 2) {
      across_ = static_cast<int>(width);
      tiling_.down =
          max(floor_pow2(tuning_.scan_tile_staged_threads * 3 / 2 / across_), min_down());
      if (across_ * tiling_.down <= max_threads()) {
        plan_launch();
        if (stages.lay_out()) return true;
      }
    }

    if (!try_lines(strip, stages)) return false;
    // Slightly narrower strips are better than a block fewer on each multiprocessor.
    const int room = gpu_.block_shared_bytes / kWantedBlocks - kReservedSharedBytes;
    const int bytes = plan_.launch.shared_bytes;
    return bytes <= room || bytes * 7 / 8 > room || try_lines(strip - strip / 8, stages);
  }

  bool try_lines(int strip, ScanStagePlanner& stages) {
    take_strips(static_cast<int>(min<int64_t>(strip, kept_.extents[0])),
                tuning_.scan_tile_strip_threads);
    take_lines();
    plan_launch();
    return stages.lay_out();
  }

  // Cuts each slab into even strips of at most `across_` columns, which are staged row by row.
  void take_lines() {
    const int64_t width = kept_.extents[0];
    plan_.staging = Staging::lines;
    const int sector = kSectorBytes / element_size_;
    const bool overlaps = width > across_ &&
                          across_ >= tuning_.scan_tile_overlap_sectors * sector &&
                          ScanStagePlanner(problem_, gpu_, plan_).suits_overlap();
    const int overlap = overlaps ? sector : 0;
    const int64_t strips = ceil_div(width - overlap, across_ - overlap);
    tiling_.slab_strips = Divisor(strips);
    tiling_.strip_width = static_cast<int>(
        min<int64_t>(round_up(ceil_div(width - overlap, strips), sector), across_ - overlap));
    across_ = tiling_.strip_width + overlap;
  }

  // The parts' totals may take 2% of the input's size, after rounding, and a little more.
  int min_down() const {
    constexpr int kInputPerSlot = 57;
    constexpr int kFreeScratch = 1 << 19;
    const int slot_bytes = state_words_ * int{sizeof(uint64_t)};
    if (kept_.count * sequence_threads() * slot_bytes < kFreeScratch) return 1;
    const int thread_bytes = thread_length() * loaded_bytes(problem_);
    return min(ceil_pow2(ceil_div(kInputPerSlot * slot_bytes, thread_bytes)),
               floor_pow2(max_threads()));
  }

  void plan_launch() {
    across_ = static_cast<int>(min<int64_t>(across_, ceil_div(kept_.count, plan_.batch)));
    const int64_t strips = plan_.staging == Staging::lines
                               ? kept_.count / kept_.extents[0] * tiling_.slab_strips.value()
                               : ceil_div(kept_.count, across_ * plan_.batch);
    const int64_t parts = ceil_div(sequence_threads(), tiling_.down);
    tiling_.across = Divisor(across_);
    tiling_.strips = Divisor(strips);
    tiling_.parts = static_cast<int>(parts);
    tiling_.width = Divisor(min<int64_t>(kept_.extents[0], kMaxSequences));
    tiling_.back_off_nanoseconds = static_cast<uint32_t>(tuning_.scan_back_off_nanoseconds);
    const int64_t tile_length =
        across_ * plan_.batch * min<int64_t>(tiling_.down * thread_length(), length_);
    tiling_.prefetch_blocks =
        static_cast<int>(tuning_.scan_tile_prefetch_bytes / (tile_length * loaded_bytes(problem_)));
    if (plan_.scope != ScanScope::run) {
      const bool alone = tiling_.down == 1 && plan_.runs == 1 && !problem_.op.precompiled;
      plan_.scope = parts > 1 ? ScanScope::grid : alone ? ScanScope::thread : ScanScope::block;
    }
    plan_.launch = {strips * parts, round_up(across_ * tiling_.down, kWarpSize), 1, {}};
    if (parts == 1) return;
    const int slots = first_part_slot(floor_log2(parts) / kPartDigitBits + 1, tiling_.parts);
    plan_.launch.scratch.tagged_words = 1 + kept_.count * slots * state_words_;
  }

  const Problem& problem_;
  const GpuFacts& gpu_;
  const Tuning& tuning_;
  const Extents& kept_ = problem_.arrays.layout.kept;
  const int64_t length_ = problem_.length();
  const int element_size_ = problem_.element_size(problem_.op.inputs);
  const int state_words_ = ceil_div(problem_.op.state_bytes, 4);
  const bool has_plain_runs_ = problem_.op.plain_run_bytes > 0 && !problem_.op.precompiled;
  ScanTilesPlan plan_;
  ScanTilesTiling& tiling_ = plan_.tiling;
  bool is_small_ = false;
  bool tries_short_run_ = length_ <= 3 * kPrecompiledShortRun;
  int across_ = 0;
};

}  // namespace monofold::detail
