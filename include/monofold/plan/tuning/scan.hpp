// The numbers that plans for scans are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SCAN_TUNING(X)                                                    \
  /* Scans. `scan_blocks` share a multiprocessor, which bounds their registers. */ \
  X(scan_warps, 8)                                                                 \
  X(scan_run_bytes, 64)                                                            \
  X(scan_runs, 2)                                                                  \
  X(scan_blocks, 6)                                                                \
  X(scan_prefetch_bytes, 5 << 20)                                                  \
  X(scan_back_off_nanoseconds, 100)
