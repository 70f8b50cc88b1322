// Plans the kernel that folds tiles from shared memory (see TilesTiling).
#pragma once

#include <monofold/detail/reduce/columns_plan.hpp>

#include <algorithm>
#include <optional>

namespace monofold::detail {

struct TilesPlan {
  Accesses accesses{};
  Line line = Line::tile;
  int run = 0;
  int together = 0;
  TileScope scope = TileScope::thread;
  TilesTiling tiling{};
  Launch launch;
  RowsPlan of_totals;  // if blocks share a sequence
};

constexpr int tile_run(int input_bytes, int element_size, const Tuning& tuning) {
  const int vector = kVectorBytes / element_size;
  return clamp(floor_pow2(tuning.tile_run_bytes / input_bytes), vector,
               max(tuning.tile_run, vector));
}

class TilePlanner {
 public:
  TilePlanner(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning)
      : problem_(problem), gpu_(gpu), tuning_(tuning) {}

  // Nothing if the kernel cannot take the problem, or another suits it better.
  std::optional<TilesPlan> plan() {
    if (!find_slabs()) return std::nullopt;
    plan_.run = tile_run(problem_.input_bytes(), size_, tuning_);
    if (!problem_.op.precompiled)
      plan_.run = clamp(floor_pow2(thread_bytes() / problem_.input_bytes()), kVectorBytes / size_,
                        plan_.run);
    // A lone thread may take one and a half chunks.
    tiling_.chunk = clamp(floor_pow2(thread_bytes() / problem_.input_bytes()), plan_.run,
                          plan_.run << (kTileChunkHeight - 1));
    tile_length_ = int64_t{tuning_.tile_threads} * tiling_.chunk;
    // Sharing so short a sequence would leave a thread next to nothing.
    sequence_threads_ = 2 * length_ <= 3 * tiling_.chunk ? 1 : ceil_div(length_, tiling_.chunk);

    const bool packed = row_stride_ == tiling_.width * size_;
    if (tiling_.width == 1 && length_ > tuning_.tile_row_length * kVectorBytes / (size_ * size_))
      return std::nullopt;
    if (tiling_.width == 1 && length_ * size_ >= tuning_.tile_aligned_row_bytes &&
        common_alignment(starts_) == kVectorBytes) {
      return std::nullopt;
    }
    if (packed && slabs_in_tile() * tiling_.width >= min_sequences()) {
      take_whole_slabs();
    } else if (tiling_.width == 1) {
      return std::nullopt;
    } else if (packed && tiling_.width <= tuning_.tile_whole_width) {
      take_whole_rows();
    } else if ((!packed && tiling_.width < kWarpSize) || suits_direct_loads()) {
      return std::nullopt;
    } else {
      take_strips();
    }
    plan_launch();
    if (plan_.launch.shared_bytes > gpu_.block_shared_bytes - kStaticSharedBytes ||
        plan_.launch.threads > kMaxTileThreads)
      return std::nullopt;
    return plan_;
  }

 private:
  static constexpr int kStaticSharedBytes = 1024;

  // A small input is spread over more threads, which then finish sooner.
  int thread_bytes() const {
    const int64_t bytes = problem_.sequences() * length_ * problem_.input_bytes();
    const int64_t spread = bytes / gpu_.multiprocessors / tuning_.tile_threads_wanted;
    return static_cast<int>(
        min<int64_t>(max<int64_t>(floor_pow2(spread), 64), tuning_.tile_thread_bytes));
  }

  // Reads the layout as a stack of slabs, if it is one.
  bool find_slabs() {
    const Layout& layout = problem_.arrays.layout;
    const Operand& x = problem_.arrays.operands[0];
    const bool in_rows = row_stride_ == size_;
    const int stack_axis = in_rows ? 0 : 1;
    if (layout.folded.rank > 1 || layout.kept.rank > stack_axis + 1 || row_stride_ < size_ ||
        (!in_rows && x.kept_strides[0] != size_)) {
      return false;
    }
    tiling_.width = in_rows ? 1 : layout.kept.extents[0];
    tiling_.slab_count = problem_.sequences() / tiling_.width;
    tiling_.slab_stride = x.kept_strides[stack_axis];
    for (int i = 0; i < problem_.op.inputs; ++i) {
      const Operand& array = problem_.arrays.operands[i];
      if (problem_.element_size(i) != size_ || array.folded_strides[0] != row_stride_ ||
          !std::ranges::equal(array.kept_strides, x.kept_strides)) {
        return false;
      }
      starts_ |= address_of(array) | tiling_.slab_stride;
    }
    for (int i = problem_.op.inputs; i < problem_.operand_count(); ++i) {
      const int64_t* strides = problem_.arrays.operands[i].kept_strides;
      if (layout.kept.rank > 1 && strides[1] != strides[0] * tiling_.width) tiling_.scatters = true;
    }
    return true;
  }

  // With fewer, a warp spans many chunks of one sequence, which all start in one bank.
  int min_sequences() const { return tuning_.tile_min_bytes / size_; }

  int64_t slabs_in_tile() const {
    if (sequence_threads_ > 1)
      return tuning_.tile_threads * 3 / 2 / (sequence_threads_ * tiling_.width);
    return max<int64_t>(tile_length_ / length_, tuning_.tile_threads) / tiling_.width;
  }

  void take_whole_slabs() {
    int64_t slabs = slabs_in_tile();
    if (sequence_threads_ > 1)
      slabs =
          min(slabs, ceil_div<int64_t>(tuning_.tile_threads, sequence_threads_ * tiling_.width));
    if (sequence_threads_ > 1)
      slabs = max(slabs, min(slabs_in_tile(), ceil_div<int64_t>(min_sequences(), tiling_.width)));
    // Then the tiles' inputs and outputs both start on whole sectors.
    if (slabs >= 2 * kWarpSize) slabs -= slabs % kWarpSize;
    tiling_.slabs = static_cast<int>(min(slabs, tiling_.slab_count));
    tiling_.columns = Divisor(tiling_.width);
    tiling_.grid.down = static_cast<int>(sequence_threads_);
    tiling_.row_pitch = static_cast<int>(row_stride_);
    tiling_.chunk_pitch = tiling_.chunk * tiling_.row_pitch;
    const auto slab_bytes = static_cast<int>(length_ * row_stride_);
    if (tiling_.width == 1) plan_.together = common_alignment(starts_ | slab_bytes) / size_;

    tiling_.slab_pitch = slab_bytes;
    tiling_.stage_bytes = tiling_.slabs * slab_bytes;
    const bool adjoin = tiling_.slab_stride == slab_bytes || tiling_.slab_count == 1;
    const int unpadded = conflicts(slab_bytes);
    if (adjoin && (unpadded <= max(size_, 2) || slab_bytes < 3 * kVectorBytes)) return;
    const int least = lay_out_lines(tiling_.slab_stride, slab_bytes);
    int best = least;
    for (int pitch = least + kVectorBytes; pitch < least + min(slab_bytes, kBankRowBytes);
         pitch += kVectorBytes) {
      if (conflicts(pitch) < conflicts(best) && conflicts(best) > 2) best = pitch;
    }
    if (adjoin && conflicts(best) >= unpadded) return;
    plan_.line = Line::slab;
    tiling_.slab_pitch = tiling_.lines.pitch = best;
    tiling_.stage_bytes = tiling_.slabs * best;
  }

  void take_whole_rows() {
    take_columns(tiling_.width);
    tiling_.row_pitch = static_cast<int>(row_stride_);
    tiling_.chunk_pitch = tiling_.chunk * tiling_.row_pitch;
    if (row_stride_ < kBankRowBytes && sequence_threads_ > 1) {
      // A warp spans several chunks, whose rows have to start in different banks.
      plan_.line = Line::chunk;
      const int least = lay_out_lines(tiling_.chunk_pitch, tiling_.chunk_pitch);
      tiling_.chunk_pitch =
          max(least, tiling_.chunk_pitch + round_up(tiling_.row_pitch, kVectorBytes));
      tiling_.lines.pitch = tiling_.chunk_pitch;
    }
    tiling_.stage_bytes = sequence_threads_ == 1 ? static_cast<int>(length_ * row_stride_)
                                                 : tiling_.grid.down * tiling_.chunk_pitch;
  }

  // A warp's own loads keep memory as busy if they are wide, and the operator leaves them
  // registers. Long columns are cut into narrow strips, which are wide only in whole vectors.
  bool suits_direct_loads() const {
    const bool is_light = size_ >= 4 && problem_.op.plain_state_bytes() <= size_;
    const bool is_wide =
        length_ <= tuning_.tile_direct_max_length || column_width(problem_) * size_ == kVectorBytes;
    return length_ >= tuning_.tile_direct_min_length && !problem_.op.precompiled &&
           ((is_light && is_wide) ||
            problem_.sequences() * length_ * size_ < tuning_.tile_direct_bytes);
  }

  void take_strips() {
    const int64_t least = clamp(tuning_.tile_strip_bytes / size_, kWarpSize, tuning_.tile_threads);
    const int64_t most = sequence_threads_ == 1
                             ? max<int64_t>(tile_length_ / length_, tuning_.tile_threads)
                             : max(least, tuning_.tile_threads / sequence_threads_);
    const int64_t strips = ceil_div(tiling_.width, most - most % kWarpSize);
    take_columns(min(tiling_.width, round_up(ceil_div(tiling_.width, strips), kWarpSize)));
    plan_.line = Line::row;
    starts_ |= row_stride_;
    tiling_.row_pitch = tiling_.lines.pitch =
        lay_out_lines(row_stride_, tiling_.columns.value() * size_);
    tiling_.chunk_pitch = tiling_.chunk * tiling_.row_pitch;
    const int64_t rows = sequence_threads_ == 1
                             ? length_
                             : min<int64_t>(length_, int64_t{tiling_.grid.down} * tiling_.chunk);
    tiling_.stage_bytes = static_cast<int>(rows) * tiling_.row_pitch;
  }

  void take_columns(int64_t columns) {
    tiling_.slabs = 1;
    tiling_.columns = Divisor(columns);
    const int64_t max_threads = tuning_.tile_threads * 3 / 2;
    const bool one_step = sequence_threads_ == 1 || sequence_threads_ * columns <= max_threads;
    tiling_.grid.down =
        static_cast<int>(one_step ? sequence_threads_ : floor_pow2((max_threads - 1) / columns));
  }

  // Returns the least pitch.
  int lay_out_lines(int64_t stride, int bytes) {
    const int worst_shift = kVectorBytes - common_alignment(starts_ | stride);
    tiling_.lines.stride = stride;
    tiling_.lines.vectors = ceil_div(bytes + worst_shift, kVectorBytes);
    return tiling_.lines.vectors * kVectorBytes + static_cast<int>(stride % kVectorBytes);
  }

  // The degree of the bank conflict in a warp's load, with slabs this far apart.
  int conflicts(int slab_pitch) const {
    const int unit = max(kBankBytes, size_ * plan_.together);
    const int lanes = kBankRowBytes / max(unit, size_);
    const auto width = static_cast<int>(tiling_.width);
    std::array<int, kBankRowBytes / kBankBytes> hits{};
    int last = -1;
    for (int lane = 0; lane < min(lanes, tiling_.slabs * width); ++lane) {
      const int word = (lane / width * slab_pitch + lane % width * size_) / unit;
      if (word != last) ++hits[static_cast<std::size_t>(word % (kBankRowBytes / unit))];
      last = word;
    }
    return std::ranges::max(hits);
  }

  // Assigns the tiles to blocks, and their sequences to threads.
  void plan_launch() {
    ColumnGrid& grid = tiling_.grid;
    Launch& launch = plan_.launch;
    const int sequences = tiling_.slabs * tiling_.columns.value();
    grid.across = Divisor(sequences);
    grid.strips = Divisor(ceil_div(tiling_.width, tiling_.columns.value()));
    const int64_t tiles = ceil_div(tiling_.slab_count, tiling_.slabs) * grid.strips.value();
    tiling_.stage_bytes = round_up(tiling_.stage_bytes, kVectorBytes) + kVectorBytes;
    launch.shared_bytes = problem_.op.inputs * tiling_.stage_bytes;

    if (sequence_threads_ == 1) {
      launch.blocks = tiles;
      launch.threads =
          round_up(ceil_div(sequences, ceil_div(sequences, tuning_.tile_threads)), kWarpSize);
      if (length_ <= tuning_.tile_exact_length) {
        plan_.scope = TileScope::run;
        plan_.run = static_cast<int>(length_);
      }
    } else {
      launch.threads = round_up(sequences * grid.down, kWarpSize);
      launch.shared_bytes += launch.threads * problem_.op.state_bytes;
      split_into_parts(tiles);
    }
    if (plan_.line != Line::tile) {
      const int turns = ceil_div(tiling_.lines.vectors, launch.threads);
      tiling_.lines.threads = Divisor(ceil_div(tiling_.lines.vectors, turns));
      tiling_.lines.at_once = launch.threads / tiling_.lines.threads;
    }
  }

  void split_into_parts(int64_t tiles) {
    constexpr int kResidentThreads = 768;
    Launch& launch = plan_.launch;
    const int64_t steps = ceil_div(sequence_threads_, tiling_.grid.down);
    const int64_t step_rows = int64_t{tiling_.grid.down} * tiling_.chunk;
    const int64_t wave = int64_t{gpu_.multiprocessors} *
                         clamp(gpu_.block_shared_bytes / (launch.shared_bytes + kStaticSharedBytes),
                               1, kResidentThreads / launch.threads);
    const int64_t affordable =
        scratch_allowance(problem_) / (problem_.sequences() * problem_.op.state_bytes);
    // Short blocks even out the multiprocessors' work, but each leaves totals.
    const int64_t wanted = clamp(tuning_.tile_cheap_totals / problem_.sequences(),
                                 wave * tuning_.tile_least_waves / tiles,
                                 wave * max(tuning_.tile_waves, tuning_.tile_least_waves) / tiles);
    int64_t parts =
        clamp<int64_t>(min(wanted, affordable), ceil_div(steps, 1 << kMaxStepHeight), steps);

    if (problem_.op.any_order) {
      // A last wave of a few blocks could not keep memory busy.
      const int64_t fewer =
          max(tiles * parts / wave * wave / tiles, ceil_div(steps, 1 << kMaxStepHeight));
      if (fewer * round_up(tiles * parts, wave) > parts * round_up(tiles * fewer, wave))
        parts = fewer;
      // The parts take turns, so that blocks that run together read neighbouring rows.
      tiling_.long_parts = static_cast<int>(steps % parts);
      tiling_.short_steps = static_cast<int>(steps / parts);
      tiling_.steps = tiling_.short_steps + 1;
      tiling_.part_stride = step_rows;
      tiling_.step_stride = parts * step_rows;
    } else {
      tiling_.steps = static_cast<int>(ceil_pow2(ceil_div(steps, parts)));
      parts = ceil_div(steps, tiling_.steps);
      tiling_.long_parts = static_cast<int>(parts - 1);
      tiling_.short_steps = static_cast<int>(steps - (parts - 1) * tiling_.steps);
      tiling_.part_stride = tiling_.steps * step_rows;
      tiling_.step_stride = step_rows;
    }
    tiling_.grid.parts = Divisor(parts);
    launch.blocks = tiles * parts;
    plan_.scope = parts > 1 ? TileScope::blocks : TileScope::threads;
    if (parts > 1) plan_.of_totals = plan_totals(problem_, parts, gpu_, tuning_, launch);
    plan_.of_totals.tiling.has_totals_across = true;
  }

  const Problem& problem_;
  const GpuFacts& gpu_;
  const Tuning& tuning_;
  const int size_ = problem_.element_size(0);
  const int64_t length_ = problem_.length();
  const int64_t row_stride_ = problem_.arrays.operands[0].folded_strides[0];
  TilesPlan plan_;
  TilesTiling& tiling_ = plan_.tiling;
  int64_t starts_ = 0;  // the addresses and strides that lines start at, ORed together
  int64_t tile_length_ = 0;
  int64_t sequence_threads_ = 0;  // threads, or turns of threads, for each sequence
};

}  // namespace monofold::detail
