// The numbers that plans for segments and sparse products are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SEGMENT_TUNING(X)                                                         \
  /* Pieces. The bytes are what a thread stages, and the blocks share a multiprocessor. */ \
  X(piece_threads, 256)                                                                    \
  X(segment_bytes, 64)                                                                     \
  X(segment_blocks, 8)                                                                     \
  X(segment_scan_bytes, 64)                                                                \
  X(segment_scan_blocks, 6)                                                                \
  X(spmv_bytes, 32)                                                                        \
  X(spmv_blocks, 8)                                                                        \
  X(piece_prefetch_bytes, 6 << 20)                                                         \
  /* Pieces shrink until each multiprocessor has so many. */                               \
  X(least_pieces, 2)                                                                       \
  /* From so many columns on, threads stand side by side on them. */                       \
  X(segment_least_columns, 8)                                                              \
  X(segment_column_threads, 4096)
