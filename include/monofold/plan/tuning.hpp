// The numbers that plans are made from, tuned on an H100. None of them can change a result.
#pragma once

#include <monofold/core/config.hpp>

namespace monofold::detail {

// X(name, value). Sizes that shape a tile are powers of two.
#define MONOFOLD_TUNING(X)                                                                 \
  /* Whether a launch may be set up while the previous kernel runs. */                     \
  X(overlap_launches, 1)                                                                   \
  /* Rows: a lane loads `row_unroll` runs of `row_run_bytes` before it folds any. */       \
  X(row_run_bytes, 64)                                                                     \
  X(row_unroll, 1)                                                                         \
  /* The most that a warp folds. Little keeps the GPU's reads close together. */           \
  X(row_warp_bytes, 8192)                                                                  \
  /* Rows are split until each multiprocessor has this many warps to run. */               \
  X(row_warps_wanted, 128)                                                                 \
  /* Where rows are plenty, no more lanes share one than leaves each this many steps. */   \
  X(row_lane_steps, 1)                                                                     \
  /* A small input gets a cluster for each row, if no warp takes more steps than this. */  \
  X(cluster_steps, 2)                                                                      \
  X(cluster_min_warps, 4)                                                                  \
  /* Packed rows up to this size go through shared memory, if the input is large enough */ \
  /* to be worth a kernel for its row length. */                                           \
  X(short_row_bytes, 256)                                                                  \
  X(short_rows_min_bytes, 1 << 20)                                                         \
  X(short_rows_threads, 128)                                                               \
  X(short_rows_thread_bytes, 128)                                                          \
  /* Columns. */                                                                           \
  X(column_threads_across, 16)                                                             \
  X(column_run_bytes, 128)                                                                 \
  X(column_thread_steps, 16)                                                               \
  X(column_warps_wanted, 128)                                                              \
  /* Scans. `scan_blocks` share a multiprocessor, which bounds their registers. */         \
  X(scan_warps, 8)                                                                         \
  X(scan_run_bytes, 64)                                                                    \
  X(scan_runs, 2)                                                                          \
  X(scan_blocks, 6)                                                                        \
  X(scan_prefetch_bytes, 5 << 20)                                                          \
  X(scan_back_off_nanoseconds, 100)                                                        \
  /* Sparse products. The blocks are for 4-byte values. */                                 \
  X(spmv_threads, 256)                                                                     \
  X(spmv_items, 8)                                                                         \
  X(spmv_blocks, 8)                                                                        \
  /* The CPU: the least work, in elements, that is worth handing to a thread. */           \
  X(cpu_task_length, 1 << 16)

struct Tuning {
#define MONOFOLD_TUNING_FIELD(name, value) int name = (value);
  MONOFOLD_TUNING(MONOFOLD_TUNING_FIELD)
#undef MONOFOLD_TUNING_FIELD
};

// Tests and tuning runs change it, while no call is running.
Tuning& tuning();

struct GpuFacts {
  int multiprocessors;
  bool has_clusters;
};

// What a launch needs of each part of a Scratch.
struct ScratchSize {
  int64_t tickets = 0;
  int64_t tagged_words = 0;
  int64_t plain_bytes = 0;

  bool empty() const { return tickets == 0 && tagged_words == 0 && plain_bytes == 0; }
};

struct Launch {
  int64_t blocks = 0;
  int threads = 0;
  int cluster_size = 1;
  ScratchSize scratch;
};

}  // namespace monofold::detail
