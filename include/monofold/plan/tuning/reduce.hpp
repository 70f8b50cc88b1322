// The numbers that plans for reductions are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_REDUCE_TUNING(X)                                                          \
  /* Rows: a lane loads `row_unroll` runs of `row_run_bytes` before it folds any. */       \
  X(row_run_bytes, 64)                                                                     \
  X(row_unroll, 1)                                                                         \
  /* The most that a warp folds. Little keeps the GPU's reads close together. */           \
  X(row_warp_bytes, 8192)                                                                  \
  /* Rows are split until each multiprocessor has this many warps to run. */               \
  X(row_warps_wanted, 128)                                                                 \
  /* Where rows are plenty, no more lanes share one than leaves each this many steps. */   \
  X(row_lane_steps, 1)                                                                     \
  /* A small input gets a cluster for each row, if no warp takes more steps than this. */  \
  X(cluster_steps, 2)                                                                      \
  X(cluster_min_warps, 4)                                                                  \
  /* Packed rows up to this size go through shared memory, if the input is large enough */ \
  /* to be worth a kernel for its row length. */                                           \
  X(short_row_bytes, 256)                                                                  \
  X(short_rows_min_bytes, 1 << 20)                                                         \
  X(short_rows_threads, 128)                                                               \
  X(short_rows_thread_bytes, 128)                                                          \
  /* Columns. */                                                                           \
  X(column_threads_across, 16)                                                             \
  X(column_run_bytes, 128)                                                                 \
  X(column_thread_steps, 16)                                                               \
  X(column_warps_wanted, 128)
