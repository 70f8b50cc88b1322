// Chooses the GPU kernel and grid for a segmented call, or for a sparse product.
#pragma once

#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/segments/tilings.hpp>

namespace monofold::detail {

// What a kernel of tiles is compiled for.
struct RaggedShape {
  int threads;
  int items;
  int resident_blocks;
  bool writes_directly = false;

  // In partitions. One subrow is spare, since a cut moves back by up to that much.
  constexpr int widest_span() const { return items * threads / kSubrowLength - 1; }
};

struct RaggedTuning {
  int threads;
  int thread_bytes;
  int blocks;  // for items and states of 4 bytes
};

// An entry takes `item_bytes` of shared memory.
constexpr RaggedShape ragged_shape(int item_bytes, int state_bytes, const RaggedTuning& tuning) {
  const int spare_items = ceil_div(kSubrowLength, tuning.threads);
  const int items = clamp(spare_items + tuning.thread_bytes / item_bytes, 2 * spare_items,
                          min(kWarpSize * kSubrowLength / tuning.threads, 63));
  const int widest = max(state_bytes, item_bytes / 2);
  const int blocks = widest <= 4 ? tuning.blocks : tuning.blocks * 6 / (4 + widest / 2);
  return {tuning.threads, items, max(blocks, 1)};
}

constexpr RaggedShape segment_shape(const OperatorFacts& op, int output_bytes, Task task,
                                    const Tuning& tuning) {
  constexpr int kMaxStagedBytes = 32;
  // A tile keeps some forty states in its static shared memory, beside its entries.
  constexpr int kWideStateBytes = 128;
  const auto threads = [&](int usual) {
    return op.state_bytes > kWideStateBytes ? 2 * kWarpSize : usual;
  };
  const int input_bytes = max(op.input_bytes, 4);
  if (task == Task::reduce) {
    const int thread_bytes = input_bytes > 4 ? tuning.segment_wide_bytes : tuning.segment_bytes;
    return ragged_shape(input_bytes, op.state_bytes,
                        {threads(tuning.segment_threads), thread_bytes, tuning.segment_blocks});
  }
  const bool is_direct = task == Task::longer_scan || input_bytes + output_bytes > kMaxStagedBytes;
  RaggedShape shape = ragged_shape(input_bytes + (is_direct ? 0 : output_bytes), op.state_bytes,
                                   {threads(tuning.segment_scan_threads), tuning.segment_scan_bytes,
                                    tuning.segment_scan_blocks});
  shape.writes_directly = is_direct;
  return shape;
}

struct RaggedPlan {
  RaggedTiling tiling;
  RaggedShape shape;
  Launch launch;
};

inline ScratchSize scratch_for_nodes(const CutRows& rows, int64_t columns, int state_bytes) {
  if (!rows.may_have_long_rows) return {};
  return {.tagged_words = 1 + node_count(rows.entries) * columns * ceil_div(state_bytes, 4)};
}

inline RaggedPlan plan_ragged(const CutRows& rows, int64_t columns, RaggedShape shape,
                              int state_bytes, const GpuFacts& gpu, const Tuning& tuning) {
  const int64_t wanted_blocks =
      max<int64_t>(int64_t{tuning.segment_min_tiles} * gpu.multiprocessors, 1);
  const auto span = static_cast<int>(
      clamp<int64_t>(rows.partitions * columns / wanted_blocks, 1, shape.widest_span()));
  while (shape.threads > tuning.segment_min_threads && 2 * span < shape.widest_span()) {
    shape.threads /= 2;
  }
  return {{rows, span, Divisor(min<int64_t>(columns, highest<int32_t>())), 0},
          shape,
          {ceil_div(rows.partitions, span) * columns, shape.threads, 1,
           scratch_for_nodes(rows, columns, state_bytes)}};
}

struct StripPlan {
  StripTiling tiling;
  Launch launch;
  int run;
};

// Each lane has states of `state_bytes` for its packet.
inline StripPlan plan_strips(const CutRows& rows, int64_t packets, int state_bytes,
                             const GpuFacts& gpu, const Tuning& tuning) {
  constexpr int kLeastLanes = 4;
  const int64_t wanted = int64_t{tuning.strip_warps_wanted} * gpu.multiprocessors;
  const auto warps_for = [&](int lanes) { return rows.partitions * ceil_div(packets, lanes); };
  auto lanes = static_cast<int>(min<int64_t>(ceil_pow2(packets), floor_pow2(tuning.strip_lanes)));
  const auto has_idle_lanes = [&] { return 4 * round_up(packets, lanes) > 5 * packets; };
  const bool has_long_rows = rows.may_have_long_rows || rows.entries > kWarpSize * rows.rows;
  while (lanes > kLeastLanes &&
         (has_idle_lanes() || (has_long_rows && 4 * warps_for(lanes) < wanted)))
    lanes /= 2;
  // A shorter run leaves registers for more warps, which short rows need to keep memory busy.
  const int64_t run = clamp<int64_t>(ceil_pow2(ceil_div(rows.entries, max<int64_t>(rows.rows, 1))),
                                     2, tuning.strip_longest_run);
  const int64_t batches = ceil_div(ceil_div(rows.rows, rows.partitions), kWarpSize / lanes);
  const int share_bits = floor_log2(min(ceil_div(wanted, warps_for(lanes)), batches));
  return {{packets, ceil_div(packets, lanes), floor_log2(lanes), share_bits},
          {ceil_div(warps_for(lanes) << share_bits, kStripThreads / kWarpSize), kStripThreads, 1,
           scratch_for_nodes(rows, packets, state_bytes)},
          static_cast<int>(run)};
}

// How many blocks' registers to make room for, from the number that suits whole runs of 16 bytes.
constexpr int strip_blocks(int usual, int run, int state_bytes) {
  return max(usual * 20 / (12 + run) * 4 / (3 + ceil_div(state_bytes, kVectorBytes)), 1);
}

struct SegmentPlan : RaggedPlan {
  // Unless it is 0, SegmentColumns takes the call, with so many columns for each lane.
  int width;
  int run;
  StripTiling strips;
  EntryOrder entry_order;
  Accesses accesses;
};

// How many neighbouring columns one instruction can move, of each array.
inline int widest_packet(const Problem& problem) {
  const Extents& columns = problem.arrays.layout.kept;
  int width = common_alignment(columns.extents[0]);
  for (int i = 0; i < problem.operand_count(); ++i) {
    const Operand& array = problem.arrays.operands[i];
    if (array.kept_strides[0] != problem.element_size(i)) return 1;
    const int64_t starts =
        address_of(array) | array.folded_strides[0] | or_of(array.kept_strides, 1, columns.rank);
    width = min(width, common_alignment(starts) / problem.element_size(i));
  }
  return max(width, 1);
}

inline void plan_segment_columns(const Problem& problem, const CutRows& rows, Task task,
                                 const GpuFacts& gpu, const Tuning& tuning, SegmentPlan& plan) {
  const bool reduces = task == Task::reduce;
  const int most = (reduces ? tuning.strip_state_bytes : tuning.strip_scan_state_bytes) /
                   (task < Task::keep_totals ? problem.op.state_bytes : problem.op.state_bytes / 2);
  // With fewer lanes across, a scan spends too long on passing totals between groups.
  constexpr int kScanLanes = 4;
  const auto widest = min<int64_t>(most, problem.sequences() / (reduces ? 1 : kScanLanes));
  plan.width = problem.op.precompiled || problem.op.plain_run_bytes > 0
                   ? 1
                   : min(widest_packet(problem), floor_pow2(static_cast<int>(widest)));
  const int state_bytes = plan.width * problem.op.state_bytes;
  const StripPlan strips =
      plan_strips(rows, problem.sequences() / plan.width, state_bytes, gpu, tuning);
  plan.tiling.rows = rows;
  plan.strips = strips.tiling;
  plan.launch = strips.launch;
  plan.run = problem.op.precompiled ? kRaggedRun : strips.run;
  plan.shape.resident_blocks =
      problem.op.precompiled || problem.op.state_bytes > kVectorBytes
          ? 1
          : strip_blocks(reduces ? tuning.strip_blocks : tuning.strip_scan_blocks, plan.run,
                         state_bytes);
}

inline void plan_segment_tiles(const Problem& problem, const CutRows& rows, Task task,
                               const GpuFacts& gpu, Tuning tuning, SegmentPlan& plan) {
  if (problem.op.precompiled) tuning.segment_min_threads = highest<int32_t>();
  const int64_t columns = problem.sequences();
  const RaggedShape shape = segment_shape(problem.op, problem.output_bytes(), task,
                                          problem.op.precompiled ? Tuning{} : tuning);
  static_cast<RaggedPlan&>(plan) =
      plan_ragged(rows, columns, shape, problem.op.state_bytes, gpu, tuning);
  const int64_t blocks_ahead =
      (task == Task::reduce ? tuning.segment_prefetch_bytes : tuning.segment_scan_prefetch_bytes) /
      (plan.tiling.span * kSubrowLength * problem.input_bytes());
  // Prefetching pays only where a block spends long on its tile after loading it.
  constexpr int kShortMean = 8;
  const bool is_busy =
      task != Task::reduce || rows.may_have_long_rows || rows.entries < kShortMean * rows.rows;
  if (is_busy && blocks_ahead < plan.launch.blocks / 2) {
    plan.tiling.prefetch_tiles = static_cast<int>(blocks_ahead / columns);
  }
}

// The problem's sequences are the columns of the values.
inline SegmentPlan plan_segments(const Problem& problem, const CutRows& rows, Task task,
                                 EntryOrder entry_order, const GpuFacts& gpu,
                                 const Tuning& tuning) {
  SegmentPlan plan{};
  // Scattered rows are fetched once only if neighbouring threads share them.
  const int in_order =
      task == Task::reduce ? tuning.segment_min_columns : tuning.segment_scan_min_columns;
  const int min_columns = entry_order >= EntryOrder::listed ? 2 : in_order;
  const bool by_columns = problem.sequences() >= min_columns && problem.lies_in_columns();
  plan.entry_order = entry_order;
  bool all_are_dense = true;
  for (int i = 0; i < problem.op.inputs; ++i) {
    const bool is_dense = problem.arrays.operands[i].folded_strides[0] == problem.element_size(i);
    plan.accesses[static_cast<std::size_t>(i)] = is_dense ? Access::shifted : Access::strided;
    all_are_dense = all_are_dense && is_dense;
  }
  // nvcc has compiled one kernel for the usual call, and general ones for the others.
  if (problem.op.precompiled && (!all_are_dense || by_columns ||
                                 entry_order != EntryOrder::forward || task == Task::longer_scan)) {
    plan.entry_order = EntryOrder::any;
    plan.accesses.fill(Access::strided);
  }
  by_columns ? plan_segment_columns(problem, rows, task, gpu, tuning, plan)
             : plan_segment_tiles(problem, rows, task, gpu, tuning, plan);
  return plan;
}

// How many columns of x a block multiplies at once, for sums of this size.
inline int product_width(int64_t columns, int sum_bytes) {
  return static_cast<int>(min<int64_t>(ceil_pow2(columns), 32 / max(sum_bytes, 8)));
}

inline RaggedPlan plan_product(const CutRows& rows, int64_t columns, int sum_bytes,
                               const GpuFacts& gpu, const Tuning& tuning) {
  const int width = product_width(columns, sum_bytes);
  const int bytes = width * sum_bytes;
  const int thread_bytes = bytes > 4 ? tuning.spmv_wide_bytes : tuning.spmv_bytes;
  const RaggedShape shape =
      ragged_shape(bytes, bytes, {tuning.spmv_threads, thread_bytes, tuning.spmv_blocks});
  return plan_ragged(rows, ceil_div(columns, width), shape, bytes, gpu, tuning);
}

}  // namespace monofold::detail
