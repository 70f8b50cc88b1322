// Checks a CSR matrix and plans its products, in three kernels. Each relies on the one before.
#pragma once

#include <monofold/cuda/warp.cuh>
#include <monofold/plan/sparse_layout.hpp>

namespace monofold::detail::cuda {

struct PrepareKernel {
  using Arguments = PrepareArguments;
  static constexpr int kMaxThreads = kPrepareThreads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static int64_t grid_thread() {
    return int64_t{block_index()} * kPrepareThreads + thread_index();
  }

  MONOFOLD_DEVICE static int64_t warp_max(int64_t value) {
    MONOFOLD_UNROLL
    for (int mask = 1; mask < kWarpSize; mask *= 2) value = max(value, shuffle_xor(value, mask));
    return value;
  }

  // Looking first spares the memory system an atomic from every warp.
  MONOFOLD_DEVICE static void raise(uint64_t* finding, uint64_t value) {
    if (value > load_relaxed(finding)) store_max(finding, value);
  }
};

template <class Offset>
struct CheckOffsets : PrepareKernel {
  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const auto* offsets = static_cast<const Offset*>(call.matrix.offsets);
    int64_t longest = 0;
    for (int64_t i = grid_thread(); i <= call.matrix.rows;
         i += int64_t{grid_size()} * kPrepareThreads) {
      const int64_t previous = i > 0 ? offsets[i - 1] : 0;
      if (!is_valid_offset(call.matrix, i, previous, offsets[i])) {
        raise(&call.findings->bad_offset, ~static_cast<uint64_t>(i));
        break;
      }
      longest = max<int64_t>(longest, offsets[i] - max<int64_t>(previous, 0));
    }
    longest = warp_max(longest);
    if (lane_index() == 0) raise(&call.findings->longest_row, static_cast<uint64_t>(longest));
  }
};

// A thread for each cut.
template <class Offset>
struct CutPieces : PrepareKernel {
  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const int64_t piece = grid_thread();
    if (piece > call.plan.pieces.count()) return;
    call.plan.cuts[piece] =
        call.plan.pieces.cut(static_cast<const Offset*>(call.matrix.offsets), piece);
  }
};

// A warp for each piece checks its columns, and narrows them if it can.
template <class Column>
struct CheckColumns : PrepareKernel {
  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const GpuPieces& plan = call.plan;
    const int64_t piece = grid_thread() / kWarpSize;
    if (piece >= plan.pieces.count()) return;
    const auto* columns = static_cast<const Column*>(call.matrix.indices);
    const int64_t first = plan.cuts[piece].entry + lane_index();
    const int64_t end = plan.cuts[piece + 1].entry;

    int64_t low = call.matrix.columns;
    int64_t high = -1;
    int64_t first_bad = end;
    for (int64_t i = first; i < end; i += kWarpSize) {
      const int64_t column = columns[i];
      if (!is_valid_column(call.matrix, column)) {
        first_bad = min(first_bad, i);
      } else {
        low = min(low, column);
        high = max(high, column);
      }
    }
    if (first_bad < end) raise(&call.findings->bad_index, ~static_cast<uint64_t>(first_bad));
    low = -warp_max(-low);
    const bool narrow = warp_max(high) - low <= highest<uint16_t>();

    if (lane_index() == 0) plan.lowest_columns[piece] = narrow ? low : kWidePiece;
    if (!narrow) return;
    if (lane_index() == 0) fetch_add(&call.findings->narrow_pieces, uint64_t{1});
    for (int64_t i = first; i < end; i += kWarpSize) {
      plan.distances[i] = static_cast<uint16_t>(static_cast<uint64_t>(columns[i]) - low);
    }
  }
};

}  // namespace monofold::detail::cuda
