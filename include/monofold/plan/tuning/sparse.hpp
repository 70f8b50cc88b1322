// The numbers that plans for sparse products are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SPARSE_TUNING(X)                          \
  /* Sparse products. The blocks are for 4-byte values. */ \
  X(spmv_threads, 256)                                     \
  X(spmv_items, 8)                                         \
  X(spmv_blocks, 8)
