// The numbers that plans for matrix products are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_MATMUL_TUNING(X)                                                            \
  /* Up to so many rows are multiplied straight from the other factor's memory. */           \
  X(matmul_few_rows, 16)                                                                     \
  /* A small tile takes this percentage of a large one's time. */                            \
  X(matmul_small_tile_time, 62)                                                              \
  /* Blocks share the depth until they can fill the GPU so many times, */                    \
  X(matmul_blocks, 1)                                                                        \
  /* for as long as each thread keeps so many runs. */                                       \
  X(matmul_least_runs, 4)                                                                    \
  /* At most so many heights of waiting subtrees are in shared memory. */                    \
  X(matmul_shared_heights, 3)                                                                \
  /* Attention keeps about so many scores at once, on a GPU and for each thread of a CPU. */ \
  X(attention_scores, 1 << 24)                                                               \
  X(attention_cpu_scores, 1 << 19)
