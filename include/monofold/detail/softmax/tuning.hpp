// The numbers that plans for softmax are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SOFTMAX_TUNING(X)                                                               \
  /* Contiguous rows of at least this size get blocks of their own. */                           \
  X(softmax_row_bytes, 2048)                                                                     \
  /* How many elements a lane folds at once, and how often; the same for those under 4 bytes. */ \
  X(softmax_run, 8)                                                                              \
  X(softmax_warp_chunks, 2)                                                                      \
  X(softmax_narrow_run, 32)                                                                      \
  X(softmax_narrow_warp_chunks, 4)                                                               \
  /* A row is split over a cluster into parts of this size, or larger if it must be. */          \
  X(softmax_part_bytes, 32768)                                                                   \
  X(softmax_max_part_bytes, 1 << 20)                                                             \
  /* Rows too few to fill the GPU are split further, and read twice if a part is still large. */ \
  X(softmax_few_rows_min_part_bytes, 8192)                                                       \
  X(softmax_few_rows_max_part_bytes, 65536)                                                      \
  /* What a block takes of a row that is read twice. */                                          \
  X(softmax_second_pass_bytes, 16384)                                                            \
  /* Tiles of sequences. A tile of columns is at least a strip wide. */                          \
  X(softmax_tile_threads, 128)                                                                   \
  X(softmax_tile_bytes, 16384)                                                                   \
  X(softmax_max_tile_bytes, 65536)                                                               \
  X(softmax_strip_bytes, 64)                                                                     \
  /* States may take this much scratch memory, beyond their share of the input's size. */        \
  X(softmax_free_scratch_bytes, 1 << 19)
