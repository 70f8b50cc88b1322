// The numbers that plans for scans are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SCAN_TUNING(X)                                                                 \
  /* Long rows. `scan_blocks` share a multiprocessor, which bounds their registers. */          \
  X(scan_warps, 8)                                                                              \
  X(scan_run_bytes, 64)                                                                         \
  X(scan_min_run_bytes, 16)                                                                     \
  X(scan_lane_bytes, 128)                                                                       \
  X(scan_blocks, 6)                                                                             \
  X(scan_prefetch_bytes, 9 << 20)                                                               \
  /* Tiles for each multiprocessor that a chunk prefetches while the previous kernel ends. */   \
  X(scan_head_tiles, 2)                                                                         \
  X(scan_back_off_nanoseconds, 0)                                                               \
  /* The same for an operator with plain runs, whose states are expensive to hand on. */        \
  X(scan_plain_warps, 4)                                                                        \
  X(scan_plain_run_bytes, 256)                                                                  \
  X(scan_plain_lane_bytes, 256)                                                                 \
  X(scan_plain_blocks, 4)                                                                       \
  /* Tiles. A block has about so many threads, and each holds so many bytes in registers. */    \
  X(scan_tile_threads, 256)                                                                     \
  X(scan_tile_run_bytes, 128)                                                                   \
  X(scan_tile_small_run, 8)                                                                     \
  /* Where a tile waits in shared memory instead, a thread has so many bytes there. */          \
  X(scan_tile_staged_bytes, 256)                                                                \
  X(scan_tile_staged_run_bytes, 128)                                                            \
  X(scan_tile_staged_threads, 128)                                                              \
  X(scan_tile_prefetch_bytes, 4 << 20)                                                          \
  /* A row that would take more threads counts as long, and so do a few rows of this length. */ \
  X(scan_tile_row_threads, 512)                                                                 \
  X(scan_tile_few_rows_length, 256)                                                             \
  /* Columns that are together no wider than this stay together. Others are cut into strips. */ \
  X(scan_tile_strip_bytes, 512)                                                                 \
  /* Strips overlap by a sector if they have this many. */                                      \
  X(scan_tile_overlap_sectors, 4)                                                               \
  X(scan_tile_strip_threads, 256)                                                               \
  /* With plain runs, rows count as long from this length on, and blocks are smaller. */        \
  X(scan_plain_row_length, 513)                                                                 \
  X(scan_plain_threads, 256)                                                                    \
  X(scan_plain_run, 16)                                                                         \
  /* Persistent blocks take whole columns if they then keep this share of the GPU busy. */      \
  X(scan_persistent_busy_percent, 60)                                                           \
  /* More threads share a column until this share is. */                                        \
  X(scan_persistent_good_percent, 85)                                                           \
  X(scan_persistent_threads, 256)                                                               \
  /* The narrowest slab that they take, in columns, and the narrowest strip. */                 \
  X(scan_persistent_width, 16)                                                                  \
  X(scan_persistent_strip_bytes, 64)                                                            \
  /* Up to this many threads for each multiprocessor, they prefetch their next part. */         \
  X(scan_persistent_prefetch_threads, 768)
