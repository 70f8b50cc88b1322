// Chooses the GPU kernel, tile and grid for a softmax, whose problem has a logsumexp's operator and
// a scan's arrays.
#pragma once

#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/softmax/runs_plan.hpp>
#include <monofold/detail/softmax/tilings.hpp>

#include <variant>

namespace monofold::detail {

struct SoftmaxRowsPlan {
  Accesses accesses{};
  StatesFrom states = StatesFrom::block;
  int run = 0;
  int lane_chunks = 1;  // chunks' totals that each lane of the first warp folds
  SoftmaxRowsTiling tiling{};
  Launch launch;
};

struct SoftmaxTilesPlan {
  Accesses accesses{};
  StatesFrom states = StatesFrom::block;
  Walk input_walk = Walk::along;
  Walk output_walk = Walk::along;
  int width = 1;  // of a packet
  bool is_short = false;
  SoftmaxTilesTiling tiling{};
  Launch launch;
};

using SoftmaxPlan = std::variant<SoftmaxRowsPlan, ScanTilesPlan, SoftmaxTilesPlan>;

inline bool is_contiguous_along(const Problem& problem, int operand) {
  return problem.arrays.layout.folded.rank == 1 &&
         problem.arrays.operands[operand].folded_strides[0] == problem.element_size(operand);
}

inline SoftmaxRowsPlan plan_softmax_rows(const Problem& problem, const GpuFacts& gpu,
                                         const Tuning& tuning) {
  constexpr int kStaticSharedBytes = 64;
  SoftmaxRowsPlan plan;
  plan.accesses[0] = row_access(problem, 0);
  plan.run = problem.input_bytes() < 4 ? tuning.softmax_narrow_run
                                       : tuning.softmax_run * 4 / problem.input_bytes();
  const int64_t rows = problem.sequences();
  const int chunk_bytes = kWarpSize * plan.run * problem.input_bytes();
  const int64_t chunks = ceil_div(problem.length(), kWarpSize * plan.run);
  const auto chunks_in = [&](int bytes) { return int64_t{max(bytes / chunk_bytes, 1)}; };

  const int64_t to_fill_gpu =
      min(gpu.multiprocessors / rows, chunks / chunks_in(tuning.softmax_few_rows_min_part_bytes));
  const int64_t wanted_parts =
      max(ceil_div(chunks, chunks_in(tuning.softmax_part_length * min(problem.input_bytes(), 4))),
          to_fill_gpu);
  int64_t part_chunks =
      ceil_div(chunks, min<int64_t>(wanted_parts, gpu.has_clusters ? kMaxClusterSize : 1));
  int64_t stage_at = round_up(chunks * problem.op.state_bytes, kVectorBytes);
  const bool few = rows * ceil_div(chunks, part_chunks) * 2 <= gpu.multiprocessors;
  const int64_t room =
      min<int64_t>(gpu.block_shared_bytes - kStaticSharedBytes - kVectorBytes - stage_at,
                   few ? tuning.softmax_few_rows_max_part_bytes : tuning.softmax_max_part_bytes);

  if (part_chunks * chunk_bytes > room) {
    plan.states = StatesFrom::scratch;
    part_chunks = min(chunks, chunks_in(tuning.softmax_second_pass_bytes));
    stage_at = 0;
  } else {
    plan.states = part_chunks < chunks ? StatesFrom::cluster : StatesFrom::block;
    plan.tiling.row_chunks = static_cast<int>(chunks);
    plan.lane_chunks = static_cast<int>(ceil_pow2(ceil_div(chunks, kWarpSize)));
  }

  const int64_t parts = ceil_div(chunks, part_chunks);
  plan.tiling.parts = Divisor(parts);
  plan.tiling.part_chunks = static_cast<int>(part_chunks);
  plan.tiling.stage_at = static_cast<int>(stage_at);
  const int64_t warp_chunks =
      max<int64_t>(rows * parts > gpu.multiprocessors ? tuning.softmax_warp_chunks : 1,
                   ceil_div(part_chunks, kSoftmaxRowThreads / kWarpSize));
  plan.launch.blocks = rows * parts;
  plan.launch.threads = static_cast<int>(ceil_div(part_chunks, warp_chunks)) * kWarpSize;
  plan.launch.cluster_size = plan.states == StatesFrom::cluster ? static_cast<int>(parts) : 1;
  plan.launch.shared_bytes = static_cast<int>(stage_at + part_chunks * chunk_bytes) + kVectorBytes;
  return plan;
}

inline Walk walk_of(const Problem& problem, int operand) {
  const int64_t across = std::abs(problem.arrays.operands[operand].kept_strides[0]);
  const int64_t along = std::abs(problem.arrays.operands[operand].folded_strides[0]);
  const bool in_columns = problem.length() == 1 || along == 0 || (across != 0 && across < along);
  return problem.sequences() > 1 && in_columns ? Walk::across : Walk::along;
}

// How many neighbours on a walk can be loaded with one instruction, and stored with one.
inline int packet_width(const Problem& problem, Walk walk) {
  const Layout& layout = problem.arrays.layout;
  const bool across = walk == Walk::across;
  int width = common_alignment((across ? layout.kept : layout.folded).extents[0]);
  for (int i = 0; i < problem.operand_count(); ++i) {
    const Operand& array = problem.arrays.operands[i];
    if ((across ? array.kept_strides : array.folded_strides)[0] != problem.element_size(i))
      return 1;
    const int64_t starts = address_of(array) |
                           or_of(array.kept_strides, across ? 1 : 0, layout.kept.rank) |
                           or_of(array.folded_strides, across ? 0 : 1, layout.folded.rank);
    width = min(width, common_alignment(starts) / problem.element_size(i));
  }
  return width;
}

inline void choose_walks(const Problem& problem, SoftmaxTilesPlan& plan) {
  plan.accesses[0] = problem.arrays.layout.folded.rank > 1 ? Access::nested : Access::strided;
  plan.input_walk = walk_of(problem, 0);
  plan.output_walk = walk_of(problem, 1);
  if (plan.input_walk != plan.output_walk) return;
  plan.width = packet_width(problem, plan.input_walk);

  // A span has no padding between its rows, so those of whole vectors would meet in a few banks.
  const auto is_packed = [&](int i) {
    return is_contiguous_along(problem, i) &&
           problem.arrays.operands[i].kept_strides[0] == problem.length() * problem.element_size(i);
  };
  if (problem.arrays.layout.kept.rank == 1 && is_packed(0) && is_packed(1) &&
      problem.length() * problem.input_bytes() % kVectorBytes != 0) {
    plan.input_walk = plan.output_walk = Walk::packed;
    plan.width = 1;
  }
}

struct TileShape {
  int sequences;
  int length;
};

inline TileShape choose_tile(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning,
                             SoftmaxTilesPlan& plan) {
  // Fewer lines than this leave threads of one warp reading the same banks.
  constexpr int kMinLines = 8;
  constexpr int kTableBytesPerSequence = 8;
  const bool in_columns = plan.input_walk == Walk::across || plan.output_walk == Walk::across;
  const int size = problem.input_bytes();
  const int unit = plan.input_walk == Walk::across ? plan.width : 1;
  const int64_t length = problem.length();
  const int64_t strip = in_columns ? max(tuning.softmax_strip_bytes / size, unit) : kMinLines;
  const int64_t least = min(strip, problem.sequences());
  // Padding and tables come on top.
  const int64_t room = min(tuning.softmax_max_tile_bytes, gpu.block_shared_bytes / 3) / size;

  if (length <= room / least || !states_fit_in_scratch(problem, tuning)) {
    int64_t sequences = min(tuning.softmax_tile_bytes / (length * size + kTableBytesPerSequence),
                            problem.sequences() / gpu.multiprocessors);
    // With a power of two, every warp that folds is full and in step.
    sequences = min(floor_pow2(max(sequences, least)), floor_pow2(room / length));
    sequences = min(max<int64_t>(sequences, unit), problem.sequences());
    return {static_cast<int>(sequences), static_cast<int>(length)};
  }

  plan.states = StatesFrom::scratch;
  if (plan.input_walk == Walk::packed) plan.input_walk = plan.output_walk = Walk::along;
  const int elements = tuning.softmax_tile_bytes / size;
  const int64_t sequences = in_columns ? min(4 * strip, problem.sequences()) : 1;
  const int64_t part = round_up(ceil_div(elements, sequences), plan.width);
  return {static_cast<int>(sequences), static_cast<int>(min(part, length))};
}

inline SoftmaxTilesPlan plan_softmax_tiles(const Problem& problem, const GpuFacts& gpu,
                                           const Tuning& tuning, bool general = false) {
  constexpr int kMinShare = 16;
  SoftmaxTilesPlan plan;
  plan.accesses[0] = Access::nested;
  if (!general) choose_walks(problem, plan);
  const auto [sequences, length] = choose_tile(problem, gpu, tuning, plan);
  const bool across = plan.input_walk == Walk::across;
  const int size = problem.input_bytes();
  const int line = across ? sequences : length;

  SoftmaxTilesTiling& tiling = plan.tiling;
  tiling.sequences = Divisor(sequences);
  tiling.length = Divisor(length);
  tiling.parts = Divisor(ceil_div(problem.length(), length));
  tiling.input_packets = Divisor(line / plan.width);
  tiling.output_packets =
      Divisor((plan.output_walk == Walk::across ? sequences : length) / plan.width);
  // Where neighbouring threads take neighbouring lines, an odd pitch gives each its own banks.
  const int unit = max(plan.width, kBankBytes / size);
  const bool padded = plan.input_walk == Walk::along || plan.output_walk == Walk::along;
  tiling.pitch = padded ? (ceil_div(line, unit) | 1) * unit : line;

  const int tile_bytes = (across ? length : sequences) * tiling.pitch * size;
  const int threads =
      min(tuning.softmax_tile_threads * max(tile_bytes / tuning.softmax_tile_bytes, 1),
          kSoftmaxTileThreads);
  tiling.share = max(ceil_pow2(ceil_div(length, max(threads / sequences, 1))), kMinShare);
  plan.is_short = !general && problem.length() <= kSoftmaxShortLength;
  tiling.shares =
      plan.states == StatesFrom::scratch || plan.is_short ? 1 : ceil_div(length, tiling.share);

  const int state_bytes = sequences * problem.op.state_bytes;
  const int addresses = plan.input_walk == Walk::packed ? 0 : sequences / (across ? plan.width : 1);
  tiling.totals_at = state_bytes;
  tiling.addresses_at = state_bytes + (tiling.shares > 1 ? tiling.shares * state_bytes : 0);
  tiling.stage_at =
      round_up(tiling.addresses_at + addresses * 2 * int{sizeof(char*)}, kVectorBytes);
  plan.launch.blocks = ceil_div(problem.sequences(), sequences) * tiling.parts.value();
  plan.launch.threads = threads;
  plan.launch.shared_bytes = tiling.stage_at + round_up(tile_bytes, kVectorBytes) + kVectorBytes;
  return plan;
}

// There is at least one element.
inline SoftmaxPlan plan_softmax(const Problem& problem, const GpuFacts& gpu, const Tuning& tuning) {
  if (is_contiguous_along(problem, 0) && is_contiguous_along(problem, 1) &&
      problem.length() >= tuning.softmax_row_length) {
    return plan_softmax_rows(problem, gpu, tuning);
  }
  if (problem.arrays.layout.folded.rank == 1) {
    if (auto plan = SoftmaxRunsPlanner(problem, gpu, tuning).plan()) return *plan;
  }
  return plan_softmax_tiles(problem, gpu, tuning);
}

}  // namespace monofold::detail
