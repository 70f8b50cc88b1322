// What the plan of a matrix product tells its kernel.
#pragma once

#include <monofold/detail/matmul/product.hpp>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

inline constexpr int kMatmulThreads = 256;
// How much of the depth a block stages at once, in bytes of the working type.
inline constexpr int kMatmulStepBytes = 64;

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
