// The numbers that plans for softmax are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SOFTMAX_TUNING(X)                                                               \
  /* Runs. A block has about so many threads, and each holds so many bytes in registers. */      \
  X(softmax_threads, 128)                                                                        \
  X(softmax_most_threads, 512)                                                                   \
  X(softmax_run_bytes, 128)                                                                      \
  /* Runs are shorter for an input with fewer elements than this for each multiprocessor. */     \
  X(softmax_small_elements, 20480)                                                               \
  X(softmax_small_run_bytes, 32)                                                                 \
  /* Columns that are together no wider than this stay together. Others are cut into strips, */  \
  /* which are at least so wide, or have so many columns if the input is read twice. */          \
  X(softmax_narrow_bytes, 512)                                                                   \
  X(softmax_aligned_strip_bytes, 64)                                                             \
  X(softmax_unaligned_strip_bytes, 128)                                                          \
  X(softmax_map_columns, 128)                                                                    \
  /* Contiguous rows of at least this length get blocks of their own. */                         \
  X(softmax_row_length, 2049)                                                                    \
  /* How many elements a lane folds at once, the same for those under 4 bytes, and how often. */ \
  X(softmax_run, 16)                                                                             \
  X(softmax_narrow_run, 32)                                                                      \
  X(softmax_warp_chunks, 4)                                                                      \
  /* A row is split over a cluster into parts of this length, or larger if it must be. */        \
  X(softmax_part_length, 16384)                                                                  \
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
