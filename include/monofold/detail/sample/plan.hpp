// Chooses how many blocks and warps share a row that is sampled.
#pragma once

#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/sample/tilings.hpp>

namespace monofold::detail {

struct SamplePlan {
  SampleTiling tiling{};
  Launch launch;
  int least_blocks = 2;  // on a multiprocessor
};

inline SamplePlan plan_sample(const Problem& problem, int working_bytes, const GpuFacts& gpu,
                              const Tuning& tuning) {
  const int64_t wanted_warps = ceil_div(problem.length(), tuning.sample_warp_length);
  const int64_t spare = int64_t{gpu.multiprocessors} * tuning.sample_blocks / problem.sequences();
  const int most_parts = gpu.has_clusters ? kMaxClusterSize : 1;
  const auto parts = static_cast<int>(
      floor_pow2(min<int64_t>(min(spare, wanted_warps / tuning.sample_warps), most_parts)));
  // Two warps search a histogram at once.
  const auto warps =
      static_cast<int>(clamp<int64_t>(wanted_warps, 2, min(tuning.sample_warps, kMostSampleWarps)));

  SamplePlan plan;
  SampleTiling& tiling = plan.tiling;
  tiling.parts = parts;
  tiling.warp_length =
      static_cast<int>(round_up(ceil_div(problem.length(), parts * warps), kWarpSize));
  const int room = (gpu.block_shared_bytes - kSampleStaticBytes) / (warps * working_bytes);
  tiling.listed = min(min(tuning.sample_listed, room), tiling.warp_length);
  plan.launch = {problem.sequences() * parts,
                 warps * kWarpSize,
                 parts,
                 {},
                 warps * tiling.listed * working_bytes};
  // Clusters fill only some of the multiprocessors at once.
  if (plan.launch.blocks * tuning.sample_alone_share <= gpu.multiprocessors) plan.least_blocks = 1;
  return plan;
}

}  // namespace monofold::detail
