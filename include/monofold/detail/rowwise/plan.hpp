// Chooses how a GPU's threads share the rows of a row program.
#pragma once

#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/rowwise/problem.hpp>
#include <monofold/detail/rowwise/tilings.hpp>

namespace monofold::detail {

struct RowwisePlan {
  std::array<Access, kMaxOperands> accesses{};
  RowHome home = RowHome::registers;
  RowAxes axes = RowAxes::matrix;
  int lanes = 1;
  int width = 1;    // of a packet
  int packets = 1;  // for each lane in a chunk
  bool is_full = false;
  // The kernel's launch bounds.
  int most_threads = 0;
  int least_blocks = 1;
  RowTiling tiling{};
  Launch launch;

  int chunk() const { return lanes * width * packets; }
};

class RowwisePlanner {
 public:
  RowwisePlanner(const RowProblem& problem, const GpuFacts& gpu, const Tuning& tuning)
      : problem_(problem), gpu_(gpu), tuning_(tuning) {
    if (problem.arrays.layout.kept.rank > 1) plan_.axes = RowAxes::stacked;
    if (problem.arrays.layout.folded.rank > 1) plan_.axes = RowAxes::nested;
    if (!in_columns_) choose_width();
    choose_chunk();
    choose_workers();
    plan_launch();
  }

  const RowwisePlan& plan() const { return plan_; }

  // Whether a program with folds and sums can have both in one kernel.
  bool suits_sums() const {
    return plan_.home == RowHome::registers && plan_.tiling.shared_levels > 0 &&
           plan_.launch.threads <= tuning_.rowwise_summing_threads;
  }

 private:
  static constexpr int kMostRegisters = 1 << 16;

  Access access_of(int operand, int width) const {
    const Layout& layout = problem_.arrays.layout;
    const Operand& array = problem_.arrays.operands[operand];
    if (array.folded_strides[0] != problem_.element_size(operand)) return Access::strided;
    const int64_t starts = address_of(array) | or_of(array.kept_strides, 0, layout.kept.rank) |
                           or_of(array.folded_strides, 1, layout.folded.rank);
    const bool is_weight = operand >= program_.arrays && operand != problem_.output();
    const bool is_whole =
        layout.folded.extents[0] % width == 0 || (is_weight && plan_.axes != RowAxes::nested);
    return is_whole && common_alignment(starts) == kVectorBytes ? Access::aligned : Access::shifted;
  }

  // A vector of the narrowest array, if x and the result lie side by side.
  void choose_width() {
    constexpr int kLeastShiftedVectors = 8;
    const int inputs = program_.arrays + program_.weights;
    int narrowest = problem_.element_size(problem_.output());
    for (int i = 0; i < inputs; ++i)
      narrowest = problem_.is_missing(i) ? narrowest : min(narrowest, problem_.element_size(i));
    const int width = kVectorBytes / narrowest;
    const Access out = access_of(problem_.output(), width);
    if (narrowest == 1 || out == Access::strided || access_of(0, width) == Access::strided ||
        (out == Access::shifted &&
         (plan_.axes == RowAxes::nested || length_ < kLeastShiftedVectors * width))) {
      return;
    }
    plan_.width = width;
    for (int i = 0; i < inputs; ++i) plan_.accesses[i] = access_of(i, width);
    plan_.accesses[problem_.output()] = out;
  }

  // The bytes of registers that hold a packet of each array, or its terms.
  int packet_bytes() const {
    int bytes = 0;
    for (int i = 0; i < program_.arrays; ++i)
      bytes += max(problem_.element_size(i) * plan_.width, 4);
    return bytes;
  }

  bool is_shifted() const { return plan_.accesses[0] == Access::shifted; }
  bool is_light() const { return problem_.function == RowFunction::rms_norm && !is_shifted(); }
  int terms_bytes() const { return program_.sums * plan_.width * size_of(problem_.working); }

  void choose_chunk() {
    // Without vectors, the lanes' exchanges and each element's address take registers too.
    const int most = plan_.width > 1 ? kWarpSize : in_columns_ && program_.sums == 0 ? 16 : 8;
    const int least = plan_.width > 1 ? 1 : 4;
    const int64_t packets = ceil_div(length_, plan_.width);
    const auto fitting = [&](int bytes) {
      return clamp(floor_pow2(bytes * program_.arrays / packet_bytes()), least, most);
    };
    plan_.packets = fitting(tuning_.rowwise_thread_bytes * (in_columns_ ? 2 : 1));
    // A thread takes less if it has little to do or many terms to keep, and more of a long row.
    const int held = fitting(tuning_.rowwise_most_thread_bytes);
    const int half = fitting(tuning_.rowwise_thread_bytes / 2);
    const int64_t threads = packets / plan_.packets;
    if (!in_columns_ && program_.folds > 0) {
      const bool needs_two_warps = threads <= kWarpSize && packets > half * kWarpSize;
      const int64_t halving =
          is_shifted() && program_.sums > 1 ? most_threads(half) : tuning_.rowwise_most_threads / 4;
      if (((is_light() && !needs_two_warps) || program_.sums > 0) && packets <= half * halving) {
        // Idle lanes would take shared memory too.
        const int64_t padded = round_up(packets, half * kWarpSize);
        const bool has_idle = program_.sums > 0 && !is_shifted() && 4 * packets <= 3 * padded;
        plan_.packets = has_idle ? max(half / 2, least) : half;
      } else if (program_.arrays == 1 && packets <= int64_t{held} * most_threads(held) &&
                 threads > tuning_.rowwise_most_threads / (is_light() ? 2 : 4)) {
        plan_.packets = held;
      }
    }
    constexpr int kSectorLanes = 4;
    while (plan_.packets > least && packets <= plan_.packets / 2 * (in_columns_ ? 1 : kSectorLanes))
      plan_.packets /= 2;
    const int64_t lanes = ceil_pow2(ceil_div(packets, plan_.packets));
    plan_.lanes = in_columns_ ? 1 : static_cast<int>(min<int64_t>(lanes, kWarpSize));
  }

  int registers(int packets) const {
    const int spare = tuning_.rowwise_spare_registers * size_of(problem_.working) / 4;
    const int held = packets * packet_bytes() / 4;
    const int summing = program_.sums == 0 ? 0 : terms_bytes() / 4 + (is_shifted() ? 32 : 8);
    return min(max(spare + held + summing, is_shifted() ? 2 * held + spare / 2 : 0), 255);
  }

  int most_threads(int packets) const {
    return min(tuning_.rowwise_most_threads, floor_pow2(kMostRegisters / registers(packets)));
  }

  void choose_workers() {
    constexpr int kLoopingWorkers = 16;
    RowTiling& tiling = plan_.tiling;
    const int64_t chunks = ceil_div(length_, plan_.chunk());
    int most = in_columns_ ? kColumnWorkers : most_threads(plan_.packets) / kWarpSize;
    int64_t parts = 1;
    tiling.chunks = 1;
    if (program_.folds == 0 && chunks > 1) {
      most = max(tuning_.rowwise_threads / kWarpSize, 2);
      parts = ceil_div(chunks, most);
    } else if (chunks > most) {
      most = min(most, kLoopingWorkers);
      tiling.chunks = static_cast<int>(ceil_pow2(ceil_div(chunks, most)));
      plan_.home = RowHome::memory;
      if (const int each = chunks_if_split(chunks, min(most, kColumnWorkers))) {
        plan_.home = RowHome::grid;
        most = min(most, kColumnWorkers);
        tiling.chunks = each;
        parts = ceil_div(chunks, int64_t{most} * each);
      }
    }
    tiling.parts = Divisor(parts);
    tiling.workers = static_cast<int>(min<int64_t>(most, ceil_div(chunks, tiling.chunks)));
    const int alone = tuning_.rowwise_threads / plan_.lanes;
    tiling.rows = tiling.workers == 1 ? alone : in_columns_ ? kWarpSize : 1;
    plan_.launch.threads = tiling.rows * tiling.workers * plan_.lanes;
    plan_.is_full = length_ == parts * tiling.workers * tiling.chunks * plan_.chunk();
  }

  // For each worker, or 0 if a row stays in one block.
  int chunks_if_split(int64_t chunks, int workers) const {
    // Every block folds all the parts' totals, with few threads if they are a column's.
    const int64_t most_parts = in_columns_ ? 256 : 4096;
    const int64_t strips = ceil_div(problem_.sequences(), in_columns_ ? kWarpSize : 1);
    const int64_t wanted = int64_t{gpu_.multiprocessors} * tuning_.rowwise_blocks_wanted;
    const int least = in_columns_ ? tuning_.rowwise_column_part : tuning_.rowwise_row_part;
    if (strips * 2 > wanted || length_ / least < tuning_.rowwise_least_parts) return 0;
    const int64_t parts = min(min(4 * wanted / strips, most_parts), length_ / least);
    return static_cast<int>(ceil_pow2(ceil_div(chunks, parts * workers)));
  }

  void choose_summed_rows() {
    constexpr int kStaticBytes = 2 * kColumnWorkers * kWarpSize * kRowSlotBytes;
    constexpr int kLeastRows = 16;
    RowTiling& tiling = plan_.tiling;
    Launch& launch = plan_.launch;
    const int level = plan_.packets * terms_bytes();
    const auto fitting = [&](int blocks) {
      return (gpu_.block_shared_bytes / blocks - kStaticBytes - launch.shared_bytes) /
             (launch.threads * level);
    };
    // A second block is worth more than a third level, if the registers allow it.
    const bool allows_two = 2 * launch.threads * registers(plan_.packets) <= kMostRegisters;
    const int levels = min(min(fitting(1), max(fitting(allows_two ? 2 : 1), 2)),
                           max(tuning_.rowwise_subtree_bytes / terms_bytes(), 1));
    const int64_t threads = ceil_div(length_, plan_.chunk()) * plan_.lanes * problem_.sequences();
    const int64_t wanted = int64_t{gpu_.multiprocessors} * tuning_.rowwise_summing_threads_wanted;
    // The totals stay few beside a large input.
    const int64_t least = clamp<int64_t>(floor_pow2(threads * kLeastRows / wanted), 2, kLeastRows);
    const int most = min(tuning_.rowwise_summed_rows, 1 << min(levels + kLocalLevels, 16));
    tiling.summed_rows =
        static_cast<int>(min<int64_t>(max(floor_pow2(threads / wanted), least), most));
    tiling.shared_levels = min(floor_log2(tiling.summed_rows), levels);
    tiling.sums_pitch = round_up(length_, kVectorBytes);
    tiling.subtrees_at = launch.shared_bytes;
    launch.shared_bytes += tiling.shared_levels * level * launch.threads;
  }

  void plan_launch() {
    RowTiling& tiling = plan_.tiling;
    Launch& launch = plan_.launch;
    if (plan_.accesses[problem_.output()] == Access::shifted) {
      const int stage = plan_.chunk() * problem_.element_size(problem_.output()) + kVectorBytes;
      launch.shared_bytes = launch.threads / plan_.lanes * stage;
    }
    if (program_.sums > 0) choose_summed_rows();
    const int64_t groups = ceil_div(problem_.sequences(), max(tiling.summed_rows, 1));
    launch.blocks = ceil_div(groups, tiling.rows) * tiling.parts.value();
    if (plan_.home == RowHome::grid) {
      launch.scratch.plain_bytes =
          problem_.sequences() * (program_.folds + 1 + 2 * tiling.parts.value()) * kRowSlotBytes;
    }
    // Launch bounds are what limits the registers, and few values of them keep the kernels few.
    plan_.most_threads = max(ceil_pow2(launch.threads), 128);
    const int needed = round_up(registers(plan_.packets), 8);
    int blocks = min(kMostRegisters / needed, is_light() ? 1536 : 1024) / plan_.most_threads;
    if (program_.sums > 0)
      blocks = min(blocks, gpu_.block_shared_bytes / (launch.shared_bytes + 1024));
    plan_.least_blocks = max(blocks, 1);
  }

  const RowProblem& problem_;
  const GpuFacts& gpu_;
  const Tuning& tuning_;
  const RowProgramFacts program_ = problem_.program();
  const int64_t length_ = problem_.length();
  // With fewer columns, most of a warp would idle.
  const bool in_columns_ = problem_.lies_in_columns() && problem_.sequences() >= kWarpSize / 2;
  RowwisePlan plan_;
};

}  // namespace monofold::detail
