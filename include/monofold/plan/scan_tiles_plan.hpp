// Plans the scan of columns and of short rows (see ScanTilesTiling).
#pragma once

#include <monofold/plan/scan_rows_plan.hpp>

#include <limits>
#include <optional>

namespace monofold::detail {

struct ScanTilesPlan {
  Accesses accesses{};
  Scanner scanner = Scanner::thread;
  int run = 0;
  int batch = 1;   // sequences for each thread
  int staged = 0;  // a bit for each operand that goes through shared memory
  bool nested = false;
  ScanTilesTiling tiling{};
  Launch launch;
};

class ScanTilePlanner {
 public:
  ScanTilePlanner(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning)
      : problem_(problem), gpu_(gpu), tuning_(tuning) {}

  // Nothing if the sequences are long rows.
  std::optional<ScanTilesPlan> plan() {
    choose_run();
    if (has_columns()) {
      if (!take_whole_width()) take_strips();
    } else if (runs_ <= min(tuning_.scan_tile_row_threads, kScanTileThreads)) {
      take_whole_sequences(1);
    } else {
      return std::nullopt;
    }
    share_out();
    lay_out_shared_memory();
    return plan_;
  }

 private:
  static constexpr int kMaxRun = 32;
  static constexpr int kBankBytes = 128;

  void choose_run() {
    int held_bytes = 0;
    for (int i = 0; i < problem_.op.inputs; ++i) {
      held_bytes += problem_.constant[i] ? 0 : max(problem_.element_size(i), 4);
    }
    held_bytes = max(held_bytes, problem_.op.state_bytes);
    plan_.run = min(floor_pow2(tuning_.scan_tile_run_bytes / held_bytes), kMaxRun);
    const int64_t enough = int64_t{gpu_.multiprocessors} * tuning_.scan_tile_threads * plan_.run;
    if (problem_.sequences() * length_ < enough) {
      // An input that cannot fill the GPU finishes sooner on more threads.
      plan_.run = min(plan_.run, tuning_.scan_tile_small_run);
    } else if (length_ < plan_.run) {
      plan_.batch = plan_.run / static_cast<int>(ceil_pow2(length_));
      plan_.run /= plan_.batch;
    }
    runs_ = ceil_div(length_, plan_.run);
  }

  // One array that lies in columns is enough: a thread's own run suits the others well enough.
  bool has_columns() const {
    for (int i = 0; i < problem_.operand_count(); ++i) {
      const int64_t across = std::abs(problem_.arrays.operands[i].kept_strides[0]);
      if (across != 0 && across < std::abs(problem_.arrays.operands[i].folded_strides[0]))
        return true;
    }
    return false;
  }

  // About a block's threads, on a multiple of `unit` sequences.
  void take_whole_sequences(int unit) {
    tiling_.down = static_cast<int>(runs_);
    const int unit_threads = unit * tiling_.down;
    const int units = (tuning_.scan_tile_threads + unit_threads / 3) / unit_threads;
    across_ = unit * clamp(units, 1, kScanTileThreads / unit_threads);
  }

  bool take_whole_width() {
    const int64_t width = kept_.extents[0];
    if (width * element_size_ > tuning_.scan_tile_narrow_bytes) return false;
    if (width * runs_ <= kScanTileThreads) {
      take_whole_sequences(static_cast<int>(width));
      return true;
    }
    across_ = static_cast<int>(width);
    tiling_.down = max(floor_pow2(tuning_.scan_tile_threads * 3 / 2 / across_), least_down());
    return across_ * tiling_.down <= kScanTileThreads;
  }

  void take_strips() {
    const int strip = clamp(tuning_.scan_tile_strip_bytes / element_size_, 1, kScanTileThreads / 4);
    if (strip * runs_ <= kScanTileThreads) return take_whole_sequences(strip);
    tiling_.down =
        clamp(floor_pow2(tuning_.scan_tile_threads / strip), least_down(), kScanTileThreads);
    across_ = min(strip, kScanTileThreads / tiling_.down);
  }

  // The parts' totals may take 2% of the input's size, after rounding, and a little more.
  int least_down() const {
    constexpr int kInputPerSlot = 60;
    constexpr int kFreeScratch = 1 << 19;
    const int slot_bytes = state_words_ * 8 * (digit_bits_ < 4 ? 5 : 4) / 4;
    const int64_t run_bytes = int64_t{plan_.run} * loaded_bytes(problem_);
    if (problem_.sequences() * runs_ * slot_bytes < kFreeScratch) return 1;
    return static_cast<int>(min<int64_t>(
        ceil_pow2(ceil_div<int64_t>(kInputPerSlot * slot_bytes, run_bytes)), kScanTileThreads));
  }

  int sequences() const { return across_ * plan_.batch; }
  int64_t rows() const { return min<int64_t>(int64_t{tiling_.down} * plan_.run, length_); }

  void share_out() {
    across_ = static_cast<int>(min<int64_t>(across_, ceil_div(kept_.count, plan_.batch)));
    const int64_t strips = ceil_div(kept_.count, sequences());
    const int64_t parts = ceil_div(runs_, tiling_.down);
    tiling_.across = Divisor(across_);
    tiling_.strips = Divisor(strips);
    tiling_.parts = static_cast<int>(parts);
    constexpr int kMost = std::numeric_limits<int>::max() - kMaxRun * kScanTileThreads;
    plan_.nested = kept_.rank > 2 || kept_.count > kMost;
    tiling_.width = Divisor(min<int64_t>(kept_.extents[0], kMost));
    tiling_.back_off_nanoseconds = static_cast<uint32_t>(tuning_.scan_back_off_nanoseconds);
    tiling_.prefetch_blocks = static_cast<int>(tuning_.scan_tile_prefetch_bytes /
                                               (sequences() * rows() * loaded_bytes(problem_)));
    plan_.scanner = parts > 1 ? Scanner::grid : tiling_.down > 1 ? Scanner::block : Scanner::thread;
    plan_.launch.blocks = strips * parts;
    plan_.launch.threads = round_up(across_ * tiling_.down, kWarpSize);
    if (parts == 1) return;
    const int levels = floor_log2(parts) / digit_bits_ + 1;
    tiling_.strip_slots = first_part_slot(levels, tiling_.parts, digit_bits_);
    plan_.launch.scratch.tagged_words = 1 + strips * tiling_.strip_slots * state_words_ * across_;
  }

  // The bytes from a tile's lowest element to its highest, or 0 unless those are at its corners.
  int64_t span_of(int operand) const {
    const Operand& array = problem_.arrays.operands[operand];
    const int64_t count = min<int64_t>(sequences(), kept_.count);
    const bool has_corners = kept_.rank == 1 || (kept_.rank == 2 && count % kept_.extents[0] == 0);
    if (!has_corners || array.kept_strides[0] < 0 || array.kept_strides[1] < 0) return 0;
    return kept_.offset(count - 1, array.kept_strides) +
           (rows() - 1) * std::abs(array.folded_strides[0]) + problem_.element_size(operand);
  }

  // An input may have gaps. An output has none, even in a tile at an edge.
  bool suits_a_stage(int operand) const {
    const Operand& array = problem_.arrays.operands[operand];
    const int64_t span = span_of(operand);
    const int64_t elements = min<int64_t>(sequences(), kept_.count) * rows();
    const int64_t dense = elements * problem_.element_size(operand);
    if (operand < problem_.op.inputs) return span > 0 && span <= 2 * dense;
    const int64_t along = std::abs(array.folded_strides[0]);
    const bool sequences_are_outer = array.kept_strides[kept_.rank - 1] > along;
    const bool all_sequences = kept_.count <= sequences();
    const bool one_slab =
        kept_.rank == 2 && sequences() == kept_.extents[0] && array.kept_strides[0] < along;
    const bool may_lack_rows = tiling_.parts == 1 || one_slab ||
                               (all_sequences && kept_.rank == 1 && !sequences_are_outer);
    return span == dense && may_lack_rows && (all_sequences || sequences_are_outer || one_slab);
  }

  void lay_out_shared_memory() {
    int end = 0;
    for (int i = 0, at = 0; i < problem_.operand_count(); ++i) {
      const bool is_input = i < problem_.op.inputs;
      if (is_input) plan_.accesses[i] = problem_.constant[i] ? Access::constant : Access::strided;
      if (i == problem_.op.inputs) at = 0;
      if ((is_input && problem_.constant[i]) || !suits_a_stage(i)) continue;
      const int bytes = round_up(static_cast<int>(span_of(i)) + kVectorBytes, kBankBytes);
      if (at + bytes > gpu_.block_shared_bytes / 2) continue;
      plan_.staged |= 1 << i;
      tiling_.stage_at[i] = at;
      tiling_.swizzle_shift[i] = swizzle_shift(i);
      end = max(end, at += bytes);
    }
    tiling_.totals_at = end;
    const int siblings = tiling_.parts > 1 ? (floor_log2(tiling_.parts) + 1) * across_ : 0;
    const int totals = tiling_.down > 1 || siblings > 0 ? plan_.launch.threads : 0;
    plan_.launch.shared_bytes = end + (totals + siblings) * problem_.op.state_bytes;
  }

  // The lowest bit in which those threads of a warp differ that would meet in one bank.
  int swizzle_shift(int operand) const {
    const Operand& array = problem_.arrays.operands[operand];
    const int64_t along = plan_.run * array.folded_strides[0];
    const int64_t across = array.kept_strides[kept_.rank - 1];
    const bool by_sequence = across_ >= kWarpSize / 4 && across % kBankBytes == 0;
    const int64_t distance = by_sequence || tiling_.down == 1 ? across : along;
    return clamp(floor_log2(distance & -distance), floor_log2(kBankBytes), 20);
  }

  const Problem& problem_;
  const GpuFacts& gpu_;
  const Tuning& tuning_;
  const Extents& kept_ = problem_.arrays.layout.kept;
  const int64_t length_ = problem_.length();
  const int element_size_ = problem_.element_size(problem_.op.inputs);
  const int state_words_ = ceil_div(problem_.op.state_bytes, 4);
  const int digit_bits_ = part_digit_bits(state_words_);
  ScanTilesPlan plan_;
  ScanTilesTiling& tiling_ = plan_.tiling;
  int64_t runs_ = 0;  // in a sequence
  int across_ = 0;
};

}  // namespace monofold::detail
