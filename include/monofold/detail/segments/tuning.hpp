// The numbers that plans for segments and sparse products are made from. See plan/tuning.hpp.
#pragma once

// The bytes are what a thread stages, and the blocks share a multiprocessor.
#define MONOFOLD_SEGMENT_TUNING(X)                                                       \
  X(segment_threads, 256)                                                                \
  X(segment_bytes, 64)                                                                   \
  X(segment_wide_bytes, 96)                                                              \
  X(segment_blocks, 8)                                                                   \
  X(segment_prefetch_bytes, 6 << 20)                                                     \
  X(segment_scan_threads, 128)                                                           \
  X(segment_scan_bytes, 128)                                                             \
  X(segment_scan_blocks, 10)                                                             \
  X(segment_scan_prefetch_bytes, 6 << 20)                                                \
  X(spmv_threads, 256)                                                                   \
  X(spmv_bytes, 32)                                                                      \
  X(spmv_wide_bytes, 48)                                                                 \
  X(spmv_blocks, 8)                                                                      \
  /* Tiles shrink until each multiprocessor has so many, and blocks shrink with them. */ \
  X(segment_min_tiles, 2)                                                                \
  X(segment_min_threads, 64)                                                             \
  /* From this many columns on, SegmentColumns takes the call. */                        \
  X(segment_min_columns, 8)                                                              \
  X(segment_column_threads, 16384)
