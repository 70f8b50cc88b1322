// Chooses the GPU kernel and grid for a segmented call, or for a sparse product.
#pragma once

#include <monofold/plan/access.hpp>
#include <monofold/plan/launch.hpp>
#include <monofold/plan/segment_tilings.hpp>
#include <monofold/plan/tuning.hpp>

namespace monofold::detail {

// What a block of a kernel holds, and what that costs.
struct PieceNeeds {
  int64_t columns;
  int item_bytes;    // in shared memory, for an entry
  int thread_bytes;  // of that, for a thread
  int state_bytes;
  int moved_bytes;  // through device memory, for an entry
  int blocks;       // on a multiprocessor, for items and states of 4 bytes
};

struct PiecePlan {
  PieceTiling tiling;
  int items;
  int resident_blocks;
  Launch launch;
};

inline ScratchSize scratch_for_nodes(const CutRows& rows, int64_t columns, int state_bytes) {
  if (!rows.may_have_long_rows) return {};
  return {.tagged_words = 1 + node_count(rows.entries) * columns * ceil_div(state_bytes, 4)};
}

inline PiecePlan plan_pieces(const CutRows& rows, const PieceNeeds& needs, const GpuFacts& gpu,
                             const Tuning& tuning) {
  const int threads = tuning.piece_threads;
  // One grain is kept free, since a cut moves back by up to that much.
  const int spare_items = ceil_div(kGrain, threads);
  const int items = clamp(spare_items + needs.thread_bytes / needs.item_bytes, 2 * spare_items,
                          kWarpSize * kGrain / threads);
  const int64_t wanted_blocks = max<int64_t>(int64_t{tuning.least_pieces} * gpu.multiprocessors, 1);
  const auto span = static_cast<int>(
      clamp<int64_t>(rows.pieces * needs.columns / wanted_blocks, 1, items * threads / kGrain - 1));
  const int64_t pieces = ceil_div(rows.pieces, span);
  const int64_t ahead =
      tuning.piece_prefetch_bytes / (int64_t{span} * kGrain * needs.moved_bytes * needs.columns);

  const int widest = max(needs.state_bytes, needs.item_bytes / 2);
  const int resident_blocks = widest <= 4 ? needs.blocks : needs.blocks * 6 / (4 + widest / 2);
  return {{rows, span, Divisor(min<int64_t>(needs.columns, highest<int32_t>())),
           ahead < pieces / 2 ? static_cast<int>(ahead) : 0},
          items,
          max(resident_blocks, 1),
          {pieces * needs.columns, threads, 1,
           scratch_for_nodes(rows, needs.columns, needs.state_bytes)}};
}

struct SegmentPlan : PiecePlan {
  bool by_columns;
  bool writes_directly;
  int shares;
  Accesses accesses;
};

// The problem's sequences are the columns of the values.
inline SegmentPlan plan_segments(const Problem& problem, const CutRows& rows, Task task,
                                 const GpuFacts& gpu, const Tuning& tuning) {
  constexpr int kMostStagedBytes = 32;
  SegmentPlan plan{};
  const int64_t columns = problem.sequences();
  int widest_input = 4;
  for (int i = 0; i < problem.op.inputs; ++i) {
    widest_input = max(widest_input, max(problem.element_size(i), size_of(problem.cast[i])));
    const bool is_dense = problem.arrays.operands[i].folded_strides[0] == problem.element_size(i);
    plan.accesses[static_cast<std::size_t>(i)] = is_dense ? Access::shifted : Access::strided;
  }

  plan.by_columns = columns >= tuning.segment_least_columns && problem.lies_in_columns();
  if (plan.by_columns) {
    const int64_t wanted_threads = int64_t{tuning.segment_column_threads} * gpu.multiprocessors;
    const int64_t most_shares = min<int64_t>(ceil_div(rows.rows, rows.pieces), kWarpSize);
    plan.shares = static_cast<int>(
        clamp<int64_t>(wanted_threads / (rows.pieces * columns), 1, max<int64_t>(most_shares, 1)));
    plan.tiling.rows = rows;
    plan.launch = {ceil_div(rows.pieces * columns * plan.shares, kSegmentColumnThreads),
                   kSegmentColumnThreads, 1,
                   scratch_for_nodes(rows, columns, problem.op.state_bytes)};
    return plan;
  }

  PieceNeeds needs{columns,
                   problem.op.inputs * widest_input,
                   tuning.segment_bytes,
                   problem.op.state_bytes,
                   problem.input_bytes(),
                   tuning.segment_blocks};
  if (task != Task::reduce) {
    plan.writes_directly =
        task == Task::longer_scan || needs.item_bytes + problem.output_bytes() > kMostStagedBytes;
    if (!plan.writes_directly) needs.item_bytes += problem.output_bytes();
    needs.thread_bytes = tuning.segment_scan_bytes;
    needs.blocks = tuning.segment_scan_blocks;
  }
  static_cast<PiecePlan&>(plan) = plan_pieces(rows, needs, gpu, tuning);
  return plan;
}

// How many columns of x a block multiplies at once, for sums of this size.
inline int product_width(int64_t columns, int sum_bytes) {
  return static_cast<int>(min<int64_t>(ceil_pow2(columns), 32 / max(sum_bytes, 8)));
}

inline PiecePlan plan_product(const CutRows& rows, int64_t columns, int sum_bytes,
                              const GpuFacts& gpu, const Tuning& tuning) {
  const int width = product_width(columns, sum_bytes);
  const int bytes = width * sum_bytes;
  const int thread_bytes = tuning.spmv_bytes * (bytes > 4 ? 2 : 1);
  return plan_pieces(
      rows,
      {ceil_div(columns, width), bytes, thread_bytes, bytes, sum_bytes + 2, tuning.spmv_blocks},
      gpu, tuning);
}

}  // namespace monofold::detail
