// What the plan of a matrix product tells its kernel.
#pragma once

#include <monofold/detail/matmul/product.hpp>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

// For each multiprocessor.
inline constexpr int kFewRowsThreads = 512;
// How much of the depth a block stages at once, in bytes of the working type.
inline constexpr int kMatmulStepBytes = 64;

// Elements more for each place in a step, which spread a store over the banks.
inline constexpr int kStepPadding = 5;

// A thread has so many bytes of `a` and of `b` for each step of a run.
MONOFOLD_INLINE constexpr int few_rows_stage_bytes(int threads, int lanes, int of_a, int of_b) {
  return threads * of_b * kProductRun + threads / lanes * (of_a * kProductRun + kVectorBytes);
}

// A task is one part of the depth, for one tile of one matrix. A block takes several in turn.
struct MatmulArguments {
  Product product;
  int64_t row_tiles;
  int64_t column_tiles;
  int64_t tasks;
  // Each part is a subtree of the runs, and has a result of its own.
  int64_t part_depth;
  int64_t part_stride;
  // Of the subtrees that wait outside the registers.
  int shared_heights;
  int scratch_heights;
  Scratch scratch;
};

}  // namespace monofold::detail
