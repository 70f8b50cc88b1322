// Chooses the pieces and the GPU grid for a sparse product.
#pragma once

#include <monofold/plan/launch.hpp>
#include <monofold/plan/sparse_layout.hpp>
#include <monofold/plan/tuning.hpp>

namespace monofold::detail {

struct SpmvPlan {
  int items = 0;
  int resident_blocks = 0;
  Pieces pieces{};
  Launch launch;
};

inline SpmvPlan plan_spmv(const CsrArrays& matrix, int64_t longest_row, int value_bytes,
                          const Tuning& tuning) {
  SpmvPlan plan;
  plan.items = tuning.spmv_items;
  plan.resident_blocks = value_bytes > 4 ? tuning.spmv_blocks * 3 / 4 : tuning.spmv_blocks;
  // A cut moves back by less than a grain, and less than a row.
  const int64_t capacity = int64_t{tuning.spmv_threads} * plan.items;
  const int64_t stride = capacity - min<int64_t>(longest_row, kGpuGrain);
  plan.pieces = {matrix.rows, matrix.entries, stride, kGpuGrain};
  plan.launch = {plan.pieces.count(), tuning.spmv_threads, 1, {}};
  if (longest_row > kGpuGrain) {
    plan.launch.scratch = {plan.pieces.count(), 0, plan.pieces.slot_count() * value_bytes};
  }
  return plan;
}

}  // namespace monofold::detail
