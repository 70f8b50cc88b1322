// The numbers that plans are made from, tuned on an H100 and an H200. None of them can change a
// result.
#pragma once

#include <monofold/detail/matmul/tuning.hpp>
#include <monofold/detail/reduce/tuning.hpp>
#include <monofold/detail/rowwise/tuning.hpp>
#include <monofold/detail/sample/tuning.hpp>
#include <monofold/detail/scan/tuning.hpp>
#include <monofold/detail/segments/tuning.hpp>
#include <monofold/detail/select/tuning.hpp>
#include <monofold/detail/softmax/tuning.hpp>
#include <monofold/detail/summary/tuning.hpp>
#include <monofold/detail/top_k/tuning.hpp>

namespace monofold::detail {

// X(name, value). Sizes that shape a tile are powers of two.
#define MONOFOLD_TUNING(X)                                                              \
  MONOFOLD_REDUCE_TUNING(X)                                                             \
  MONOFOLD_SCAN_TUNING(X)                                                               \
  MONOFOLD_SOFTMAX_TUNING(X)                                                            \
  MONOFOLD_ROWWISE_TUNING(X)                                                            \
  MONOFOLD_SAMPLE_TUNING(X)                                                             \
  MONOFOLD_SEGMENT_TUNING(X)                                                            \
  MONOFOLD_SELECT_TUNING(X)                                                             \
  MONOFOLD_MATMUL_TUNING(X)                                                             \
  MONOFOLD_SUMMARY_TUNING(X)                                                            \
  MONOFOLD_TOP_K_TUNING(X)                                                              \
  /* Whether a launch may be set up while the previous kernel runs. */                  \
  X(overlap_launches, 1)                                                                \
  /* For tests: whether every call runs as if its tuned kernel were still compiling. */ \
  X(only_general_kernels, 0)                                                            \
  /* The CPU: the least work, in elements, that is worth handing to a thread. */        \
  X(cpu_task_length, 1 << 16)                                                           \
  /* These stand in for those of runtime/cpu/tuning.hpp, unless they are negative. */   \
  X(cpu_uncached_bytes, -1)                                                             \
  X(cpu_gathers, -1)

struct Tuning {
#define MONOFOLD_TUNING_FIELD(name, value) int name = (value);
  MONOFOLD_TUNING(MONOFOLD_TUNING_FIELD)
#undef MONOFOLD_TUNING_FIELD
};

// Tests and tuning runs change it, while no call is running.
Tuning& tuning();

}  // namespace monofold::detail
