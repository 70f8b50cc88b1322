// Chooses the GPU tile and grid for a scan.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/plan/launch.hpp>
#include <monofold/plan/problem.hpp>
#include <monofold/plan/scan_tilings.hpp>
#include <monofold/plan/tuning.hpp>

namespace monofold::detail {

struct ScanPlan {
  int warps = 0;
  int run = 0;
  int runs = 0;
  int resident_blocks = 0;
  ScanTiling tiling{};
  Launch launch;
};

// A chunk's tiles also cover the position after its end, whose siblings are the next carry.
inline ScanPlan plan_scan(const Problem& problem, bool chunked, const GpuFacts& gpu,
                          const Tuning& tuning) {
  const int element_bytes =
      max(problem.op.state_bytes, max(problem.input_bytes(), problem.output_bytes()));
  ScanPlan plan;
  plan.warps = tuning.scan_warps;
  plan.run = floor_pow2(tuning.scan_run_bytes / element_bytes);
  plan.runs = tuning.scan_runs;
  // Wider states and the ends of a chunk need more registers, and spills cost more than a block.
  plan.resident_blocks = tuning.scan_blocks - (chunked || problem.op.state_bytes > 4 ? 1 : 0);
  const auto tile_length = [&] { return int64_t{plan.warps} * kWarpSize * plan.run * plan.runs; };
  // An input that cannot fill the GPU finishes sooner in more, smaller tiles.
  if (problem.length() < tile_length() * gpu.multiprocessors) plan.runs = 1;

  const int64_t first = problem.arrays.layout.first_index;
  const int64_t last = first + problem.length() - (chunked ? 0 : 1);
  const int64_t tiles = last / tile_length() - first / tile_length() + 1;
  plan.tiling.prefetch_tiles =
      static_cast<int>(tuning.scan_prefetch_bytes / (tile_length() * problem.input_bytes()));
  plan.tiling.back_off_nanoseconds = static_cast<uint32_t>(tuning.scan_back_off_nanoseconds);
  plan.launch = {tiles, plan.warps * kWarpSize, 1, {}};
  if (tiles > 1) {
    plan.launch.scratch.tagged_words =
        1 + first_slot(kScanLevels, tiles) * ceil_div(problem.op.state_bytes, 4);
  }
  return plan;
}

}  // namespace monofold::detail
