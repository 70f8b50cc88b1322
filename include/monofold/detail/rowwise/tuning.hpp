// The numbers that plans for row programs are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_ROWWISE_TUNING(X)                                                               \
  /* A thread holds so many bytes of each array, and at most so many if the row is long. */      \
  X(rowwise_thread_bytes, 64)                                                                    \
  X(rowwise_most_thread_bytes, 128)                                                              \
  /* A block has about so many threads where rows are short, and at most so many for one row. */ \
  X(rowwise_threads, 128)                                                                        \
  X(rowwise_most_threads, 1024)                                                                  \
  /* The registers that a thread gets besides those which hold its part of a row. */             \
  X(rowwise_spare_registers, 40)                                                                 \
  /* Rows are split until each multiprocessor has so many blocks, into parts no shorter than */  \
  /* these. Each fold then takes a launch, so only rows of so many parts or more are split. */   \
  X(rowwise_blocks_wanted, 4)                                                                    \
  X(rowwise_row_part, 8192)                                                                      \
  X(rowwise_column_part, 1024)                                                                   \
  X(rowwise_least_parts, 8)                                                                      \
  /* Weights' gradients are summed in the same pass if a row takes at most so many threads. */   \
  X(rowwise_summing_threads, 1024)                                                               \
  /* Threads sum up to so many rows, for as long as each multiprocessor gets so many threads. */ \
  X(rowwise_summed_rows, 64)                                                                     \
  X(rowwise_summing_threads_wanted, 1800)                                                        \
  /* A packet's shared memory for its subtrees. */                                               \
  X(rowwise_subtree_bytes, 192)
