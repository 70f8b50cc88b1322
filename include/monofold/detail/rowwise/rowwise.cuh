// Runs a row program. If that has sums, threads keep their columns through a run of rows, and leave
// that subtree's totals to a reduction.
#pragma once

#include <monofold/detail/rowwise/programs.hpp>
#include <monofold/detail/rowwise/row.cuh>

namespace monofold::detail::cuda {

template <class Shape, int Blocks>
struct Rowwise {
  using Arguments = typename Shape::Arguments;
  static constexpr int kMaxThreads = Shape::kMostThreads;
  static constexpr int kMinBlocks = clamp(kThreadsPerMultiprocessor / kMaxThreads, 1, Blocks);

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const RowPlace<Shape> place(call);
    if constexpr (Shape::Program::kSums == 0) {
      RowShare<Shape>(call, place, nullptr).run();
    } else {
      typename ColumnSums<Shape>::LocalLevels local;
      const ColumnSums<Shape> sums(call.tiling, local);
      RowShare<Shape>(call, place, &sums).run_and_sum();
    }
  }
};

}  // namespace monofold::detail::cuda
