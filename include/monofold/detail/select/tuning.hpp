// The numbers that plans for selections are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SELECT_TUNING(X)                                                                 \
  /* A thread takes a whole sequence up to this length, and else about so many elements of a row. \
   */                                                                                             \
  X(select_short_length, 32)                                                                      \
  X(select_thread_length, 32)                                                                     \
  /* Sequences are split until each multiprocessor has so many blocks, of at least so many        \
   * elements. */                                                                                 \
  X(select_blocks_wanted, 8)                                                                      \
  X(select_block_elements, 16384)                                                                 \
  /* The CPU looks at a sample first, if a sequence has so many elements. */                      \
  X(select_sampled_length, 2048)                                                                  \
  /* Up to this k, top_k has kernels of its own. */                                               \
  X(select_least_top_k, 4096)
