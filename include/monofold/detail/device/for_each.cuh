// Runs one of the steps of plan/index_steps.hpp, or of the files beside it.
#pragma once

#include <monofold/detail/device/intrinsics.cuh>
#include <monofold/detail/plan/copy_steps.hpp>
#include <monofold/detail/plan/gather_steps.hpp>
#include <monofold/detail/plan/index_steps.hpp>

namespace monofold::detail::cuda {

// Reading first avoids an atomic from every warp.
MONOFOLD_DEVICE void raise_finding(uint64_t& finding, uint64_t value) {
  if (value > load_relaxed(&finding)) store_max(&finding, value);
}

template <class Step>
struct ForEach {
  using Arguments = StepArguments<Step>;
  static constexpr int kMaxThreads = kStepThreads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const int64_t threads = int64_t{grid_size()} * kStepThreads;
    for (int64_t i = int64_t{block_index()} * kStepThreads + thread_index(); i < call.count;
         i += threads) {
      call.step(i, [](uint64_t& finding, uint64_t value) { raise_finding(finding, value); });
    }
  }
};

}  // namespace monofold::detail::cuda
