// The numbers that plans for segments and sparse products are made from. See plan/tuning.hpp.
#pragma once

// The bytes are what a thread stages, and the blocks share a multiprocessor.
#define MONOFOLD_SEGMENT_TUNING(X)                                                                 \
  X(segment_threads, 256)                                                                          \
  X(segment_bytes, 64)                                                                             \
  X(segment_wide_bytes, 96)                                                                        \
  X(segment_blocks, 8)                                                                             \
  X(segment_prefetch_bytes, 6 << 20)                                                               \
  X(segment_scan_threads, 128)                                                                     \
  X(segment_scan_bytes, 128)                                                                       \
  X(segment_scan_blocks, 10)                                                                       \
  X(segment_scan_prefetch_bytes, 6 << 20)                                                          \
  X(spmv_threads, 256)                                                                             \
  X(spmv_bytes, 32)                                                                                \
  X(spmv_wide_bytes, 48)                                                                           \
  X(spmv_blocks, 8)                                                                                \
  /* A matrix's x is staged if it has so many entries, such a share of its tiles are scattered, */ \
  /* and their runs have this length on average. */                                                \
  X(spmv_staged_entries, 1 << 22)                                                                  \
  X(spmv_scattered_percent, 60)                                                                    \
  X(spmv_least_run, 4)                                                                             \
  X(spmv_panel_bytes, 192 << 10)                                                                   \
  /* Tiles shrink until each multiprocessor has so many, and blocks shrink with them. */           \
  X(segment_min_tiles, 2)                                                                          \
  X(segment_min_threads, 64)                                                                       \
  /* From this many columns on, SegmentColumns takes the call. */                                  \
  X(segment_min_columns, 8)                                                                        \
  X(segment_scan_min_columns, 3)                                                                   \
  /* The same for a sparse product. */                                                             \
  X(spmm_min_columns, 5)                                                                           \
  /* Strips. A lane's states take at most so many bytes, and the blocks share a multiprocessor. */ \
  X(strip_state_bytes, 32)                                                                         \
  X(strip_scan_state_bytes, 16)                                                                    \
  X(strip_blocks, 6)                                                                               \
  X(strip_scan_blocks, 6)                                                                          \
  X(spmm_blocks, 6)                                                                                \
  X(strip_longest_run, 8)                                                                          \
  /* A strip has at most so many lanes. Narrower ones cut long rows into fewer steps, and so */    \
  /* partitions are shared, and then strips narrowed, until a multiprocessor has so many warps. */ \
  X(strip_lanes, 32)                                                                               \
  X(strip_warps_wanted, 64)
