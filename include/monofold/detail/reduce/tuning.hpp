// The numbers that plans for reductions are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_REDUCE_TUNING(X)                                                                  \
  /* Rows: a lane loads `row_unroll` runs of `row_run_bytes` before it folds any. */               \
  X(row_run_bytes, 64)                                                                             \
  X(row_unroll, 1)                                                                                 \
  /* Runs are halved for an input with fewer bytes than this for each multiprocessor. */           \
  X(row_small_bytes, 15872)                                                                        \
  /* Runs in elements, where those are not neighbours. */                                          \
  X(row_strided_run, 4)                                                                            \
  X(row_nested_run, 8)                                                                             \
  X(row_scattered_loads, 16)                                                                       \
  X(row_span_run_bytes, 64)                                                                        \
  /* The most that a warp folds. A small value keeps concurrent reads close together. */           \
  X(row_warp_bytes, 8192)                                                                          \
  /* So many times as much if the state is expensive. From this size on, lanes exchange those. */  \
  X(row_costly_scale, 4)                                                                           \
  X(row_exchange_bytes, 8)                                                                         \
  /* With this many rows for each multiprocessor, one block takes a row if it can. */              \
  X(row_block_rows, 2)                                                                             \
  /* Rows are split until each multiprocessor has this many warps to run. */                       \
  X(row_warps_wanted, 64)                                                                          \
  /* With many rows, one that would take up to this many warps is not split. */                    \
  X(row_unsplit_warps, 2)                                                                          \
  /* Lanes share a row only if each gets this many steps, and this share of them is busy. */       \
  X(row_lane_steps, 1)                                                                             \
  X(row_busy_percent, 80)                                                                          \
  /* A small input gets a cluster for each row, if no warp takes more steps than this. */          \
  X(cluster_steps, 2)                                                                              \
  X(cluster_min_warps, 4)                                                                          \
  /* Columns, straight from global memory. */                                                      \
  X(column_min_length, 256)                                                                        \
  X(column_large_bytes, 32 << 20)                                                                  \
  X(column_threads_across, 16)                                                                     \
  X(column_run_bytes, 128)                                                                         \
  X(column_nested_run, 16)                                                                         \
  X(column_thread_steps, 64)                                                                       \
  X(column_warps_wanted, 48)                                                                       \
  /* Smaller inputs never go through shared memory. */                                             \
  X(staged_min_bytes, 1 << 20)                                                                     \
  /* Tiles. A block has about `tile_threads`, and each folds `tile_thread_bytes` in a step. */     \
  X(tile_threads, 128)                                                                             \
  X(tile_thread_bytes, 256)                                                                        \
  X(tile_run, 32)                                                                                  \
  X(tile_run_bytes, 128)                                                                           \
  X(tile_exact_length, 32)                                                                         \
  X(tile_min_bytes, 32)                                                                            \
  X(tile_row_length, 512)                                                                          \
  X(tile_aligned_row_bytes, 512)                                                                   \
  X(tile_whole_width, 256)                                                                         \
  X(tile_strip_bytes, 512)                                                                         \
  /* Columns are split into so many waves of blocks, and into more while their totals are few. */  \
  X(tile_least_waves, 4)                                                                           \
  X(tile_waves, 48)                                                                                \
  X(tile_cheap_totals, 1 << 18)                                                                    \
  /* A small input is spread until each multiprocessor has this many threads. */                   \
  X(tile_threads_wanted, 512)                                                                      \
  /* Strips of columns are loaded directly if they are of such a length, or the input is small. */ \
  X(tile_direct_min_length, 32)                                                                    \
  X(tile_direct_max_length, 512)                                                                   \
  X(tile_direct_bytes, 5 << 20)                                                                    \
  /* Transposed sequences. A block takes whole columns if it then gets this share of a cache line. \
   */                                                                                              \
  X(transposed_line_shares, 2)                                                                     \
  X(transposed_min_period, 16)                                                                     \
  X(transposed_bytes, 1 << 15)                                                                     \
  X(transposed_threads, 256)                                                                       \
  X(transposed_run_bytes, 64)                                                                      \
  X(transposed_thread_steps, 8)
