// The numbers that plans for summaries are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SUMMARY_TUNING(X)                                                          \
  /* A chunk is cut into tiles if it is this long, */                                       \
  X(summary_tiled_length, 256)                                                              \
  /* unless it has fewer elements, or more columns for each multiprocessor. */              \
  X(summary_small_length, 1 << 14)                                                          \
  X(summary_columns, 128)                                                                   \
  /* Added to the height of a tile whose length is the root of the chunk's. */              \
  X(summary_row_tile_bias, 2)                                                               \
  X(summary_column_tile_bias, 0)                                                            \
  /* These stand in for the rows' own, so that all tiles start at once. */                  \
  X(summary_row_warps_wanted, 24)                                                           \
  X(summary_row_warp_bytes, 16384)                                                          \
  /* Threads share a sequence only if each gets this many items to fold. */                 \
  X(summary_thread_items, 8)                                                                \
  /* A scan of columns gives a subtree a launch of its own if it has this many elements. */ \
  X(summary_scanned_subtree, 1 << 18)                                                       \
  /* The arrays of one piece of a streamed call. */                                         \
  X(streamed_piece_bytes, 16 << 20)
