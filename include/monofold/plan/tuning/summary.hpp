// The numbers that plans for summaries are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SUMMARY_TUNING(X)                                             \
  /* A chunk is cut into tiles if it is this long, */                          \
  X(summary_tiled_length, 256)                                                 \
  /* unless it has fewer elements, or more columns for each multiprocessor. */ \
  X(summary_small_length, 1 << 14)                                             \
  X(summary_columns, 128)                                                      \
  /* Added to the height of a tile whose length is the root of the chunk's. */ \
  X(summary_tile_bias, 0)                                                      \
  /* No more threads share a sequence than leaves each this many to fold. */   \
  X(summary_thread_items, 8)                                                   \
  /* The arrays of one piece of a streamed call. */                            \
  X(streamed_piece_bytes, 16 << 20)
