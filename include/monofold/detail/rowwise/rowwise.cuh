// Runs a row program. If that has sums, threads keep their columns through a run of rows, and leave
// that subtree's totals to a reduction.
#pragma once

#include <monofold/detail/rowwise/programs.hpp>
#include <monofold/detail/rowwise/row.cuh>

namespace monofold::detail::cuda {

template <class Shape, int Threads, int Blocks>
struct Rowwise {
  using Arguments = typename Shape::Arguments;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = Blocks;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const RowPlace<Shape> place(call);
    WorkerTotals<Shape::kLanes> totals;
    const auto& parameters = call.arrays.parameters.template as<RowParameters>();
    if constexpr (Shape::Program::kSums == 0) {
      RowShare<Shape> row(call, place, place.row, totals, nullptr);
      Shape::Program::run(row, parameters);
    } else {
      const RowTiling& tiling = call.tiling;
      typename ColumnSums<Shape>::LocalLevels local;
      MONOFOLD_NO_UNROLL
      for (int i = 0; i < tiling.summed_rows; ++i) {
        const ColumnSums<Shape> sums(call, place, local, i);
        RowShare<Shape> row(call, place, place.row * tiling.summed_rows + i, totals, &sums);
        if (tiling.prefetches) row.prefetch_next();
        Shape::Program::run(row, parameters);
      }
    }
  }
};

}  // namespace monofold::detail::cuda
