// The numbers that plans for matrix products are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_MATMUL_TUNING(X)                                                            \
  /* Up to so many rows are multiplied straight from the other factor's memory. */           \
  X(matmul_few_rows, 16)                                                                     \
  /* Large tiles need at least this percentage of a block for each multiprocessor. */        \
  X(matmul_large_tiles, 75)                                                                  \
  /* Blocks share the depth until there are so many for each multiprocessor, */              \
  X(matmul_blocks, 1)                                                                        \
  /* for as long as each thread keeps so many runs. */                                       \
  X(matmul_least_runs, 4)                                                                    \
  /* At most so many heights of waiting subtrees are in shared memory. */                    \
  X(matmul_shared_heights, 3)                                                                \
  /* Attention keeps about so many scores at once, on a GPU and for each thread of a CPU. */ \
  X(attention_scores, 1 << 24)                                                               \
  X(attention_cpu_scores, 1 << 19)
