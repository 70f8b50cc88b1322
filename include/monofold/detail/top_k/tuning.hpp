// The numbers that plans for top_k are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_TOP_K_TUNING(X)                                                                \
  /* A thread keeps a list of the best in registers, if it is no larger than this, and the */   \
  /* ranks of a whole row or column are no larger than these. Cheap lists suit any column. */   \
  X(top_k_list_bytes, 128)                                                                      \
  X(top_k_list_row_bytes, 4096)                                                                 \
  X(top_k_list_column_bytes, 32768)                                                             \
  X(top_k_cheap_list_bytes, 32)                                                                 \
  /* Merging lists is expensive, so these replace a reduction's numbers to give a thread more   \
   * work. */                                                                                   \
  X(top_k_list_staged_length, 128)                                                              \
  X(top_k_list_tile_bytes, 256)                                                                 \
  X(top_k_list_run_bytes, 64)                                                                   \
  X(top_k_list_lane_steps, 16)                                                                  \
  X(top_k_list_column_steps, 64)                                                                \
  X(top_k_list_column_warps, 32)                                                                \
  /* Sequences longer than this are listed in bundles. */                                       \
  X(top_k_bundled_bytes, 1536)                                                                  \
  /* Otherwise a selection. A thread loads `thread_bytes` at once, in runs up to this size. */  \
  X(top_k_run_bytes, 64)                                                                        \
  X(top_k_scattered_run, 8)                                                                     \
  X(top_k_thread_bytes, 128)                                                                    \
  /* A sequence, and a part of one, has at least this many runs for each that is kept. */       \
  X(top_k_runs_per_kept, 8)                                                                     \
  /* Columns are reduced first if they have that many runs. What it costs to read an element */ \
  /* again, beside selecting from a run. */                                                     \
  X(top_k_reduced_runs_per_kept, 8)                                                             \
  X(top_k_reread_cost, 2)                                                                       \
  /* Groups grow, and then sequences are split, until a multiprocessor has this many warps. */  \
  X(top_k_warps_wanted, 64)                                                                     \
  /* A large k is split only until it has so many, since its lists are expensive to merge. */   \
  X(top_k_large_warps_wanted, 16)                                                               \
  X(top_k_threads, 256)                                                                         \
  /* Where a group is a warp, a block has this many. */                                         \
  X(top_k_block_rows, 2)                                                                        \
  X(top_k_block_columns, 8)                                                                     \
  /* With fewer columns than this for each multiprocessor, each may get a block. */             \
  X(top_k_few_columns, 8)                                                                       \
  /* About how many ranks a thread sorts, and how many it gathers from other blocks at once. */ \
  X(top_k_kept_per_thread, 8)                                                                   \
  X(top_k_gathered_per_thread, 8)                                                               \
  /* The fewest words that a position gets to itself: 2 is what the longest rows need. */       \
  X(top_k_position_words, 0)
