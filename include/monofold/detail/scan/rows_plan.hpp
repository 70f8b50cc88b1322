// Plans the scan of long rows.
#pragma once

#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/scan/tilings.hpp>

#include <algorithm>

namespace monofold::detail {

struct ScanRowsShape {
  int warps = 0;
  int run = 0;
  int runs = 0;
  int resident_blocks = 0;
};

struct ScanRowsPlan : ScanRowsShape {
  Accesses accesses{};
  ScanRowsTiling tiling{};
  Launch launch;
};

// For one element of each input that is in device memory.
inline int loaded_bytes(const Problem& problem) {
  int bytes = 0;
  for (int i = 0; i < problem.op.inputs; ++i)
    bytes += problem.constant[i] ? 0 : problem.element_size(i);
  return max(bytes, 1);
}

// The widest states leave less of a block's static shared memory to its warps' stages.
constexpr int warps_that_fit(const OperatorFacts& op, ScanRowsShape shape, int arrays,
                             int staged_bytes, bool has_plain_runs) {
  constexpr int kStaticSharedBytes = 48 << 10;
  constexpr int kWideStateBytes = 64;
  constexpr int kTileSiblings = 64;
  if (op.state_bytes <= kWideStateBytes) return shape.warps;
  const int cell = shape.run * staged_bytes + max(arrays, op.outputs) * kVectorBytes;
  int warps = min(shape.warps, 4);
  const int states = 3 + (has_plain_runs ? kWarpSize : 0);
  const int each = kWarpSize * (shape.runs * cell + kVectorBytes) + states * op.state_bytes;
  while (warps > 1 && warps * each + kTileSiblings * op.state_bytes > kStaticSharedBytes)
    warps /= 2;
  return warps;
}

constexpr int plain_run_length(const OperatorFacts& op, const Tuning& tuning) {
  return min(floor_pow2(tuning.scan_plain_run_bytes / op.plain_run_bytes), tuning.scan_plain_run);
}

// For large inputs, of which `arrays` are in memory. An element takes `staged_bytes` on its way in,
// or on its way out.
constexpr ScanRowsShape scan_rows_shape(const OperatorFacts& op, int arrays, int staged_bytes,
                                        bool chunked, const Tuning& tuning) {
  constexpr int kMaxRuns = 4;
  const int state_bytes = op.state_bytes;
  ScanRowsShape shape;
  if (op.plain_run_bytes > 0 && !chunked) {
    shape.run = plain_run_length(op, tuning);
    shape.runs =
        min(floor_pow2(tuning.scan_plain_lane_bytes / (shape.run * staged_bytes)), kMaxRuns);
    shape.warps = tuning.scan_plain_warps;
    shape.warps = warps_that_fit(op, shape, arrays, staged_bytes, true);
    shape.resident_blocks = max(tuning.scan_plain_blocks - (state_bytes > 32 ? 1 : 0), 1);
    return shape;
  }
  shape.warps = tuning.scan_warps;
  shape.run = floor_pow2(tuning.scan_run_bytes / max(state_bytes, staged_bytes));
  shape.runs = min(floor_pow2(tuning.scan_lane_bytes / (shape.run * staged_bytes)), kMaxRuns);
  // Each array takes a vector, however short the run.
  if (arrays > 2) shape.runs = min(shape.runs, 2);
  if (op.outputs > 2) shape.runs = 1;
  shape.warps = warps_that_fit(op, shape, arrays, staged_bytes, false);
  // Wider states and the ends of a chunk need more registers, and spills cost more than a block.
  const int fewer = state_bytes > 8 ? 3 : chunked || state_bytes > 4 || shape.runs > 2 ? 1 : 0;
  shape.resident_blocks = max(tuning.scan_blocks - fewer, 1);
  return shape;
}

// A chunk's tiles also cover the position after its end, whose siblings are the next carry.
inline ScanRowsPlan plan_scan_rows(const Problem& problem, bool chunked, const GpuFacts& gpu,
                                   const Tuning& tuning) {
  // With no more resident blocks than this, registers do not limit a thread.
  constexpr int kFullRegisterBlocks = 4;
  const int staged_bytes = max(loaded_bytes(problem), problem.output_bytes());
  const auto arrays =
      static_cast<int>(std::count(problem.constant, problem.constant + problem.op.inputs, false));
  ScanRowsPlan plan{scan_rows_shape(problem.op, arrays, staged_bytes, chunked, tuning), {}, {}, {}};
  for (int i = 0; i < problem.op.inputs; ++i) {
    plan.accesses[i] = problem.constant[i] ? Access::constant : Access::strided;
  }

  const auto tile_length = [&] { return int64_t{plan.warps} * kWarpSize * plan.run * plan.runs; };
  // Operators with plain runs use this kernel for shorter rows too, so shrink the tile to the row.
  if (problem.op.plain_run_bytes > 0 && !chunked && !problem.op.precompiled) {
    const int threads = plan.warps * plan.resident_blocks * kWarpSize;
    while (plan.warps * plan.runs > 1 && problem.length() <= tile_length() / 2) {
      (plan.warps > 1 ? plan.warps : plan.runs) /= 2;
    }
    plan.resident_blocks = threads / (plan.warps * kWarpSize);
  }
  // An input that cannot fill the GPU finishes sooner in more, smaller tiles.
  if (!problem.op.precompiled &&
      problem.sequences() * problem.length() < tile_length() * gpu.multiprocessors) {
    plan.runs = 1;
    // Halve the run for as long as that adds no level to the look-back.
    const auto levels_with = [&](int64_t tile) {
      return problem.length() <= tile ? 0 : problem.length() <= tile * kWarpSize ? 1 : 2;
    };
    while (!chunked && plan.run > 1 && plan.run * staged_bytes > tuning.scan_min_run_bytes &&
           levels_with(tile_length() / 2) == min(levels_with(tile_length()), 1)) {
      plan.run /= 2;
    }
  }

  const int64_t first = problem.arrays.layout.first_index;
  const int64_t last = first + problem.length() - (chunked ? 0 : 1);
  const int64_t tiles = last / tile_length() - first / tile_length() + 1;
  const int levels = chunked ? kScanLevels : floor_log2(tiles) / kScanDigitBits + 1;
  ScanRowsTiling& tiling = plan.tiling;
  tiling.tiles = Divisor(tiles);
  tiling.row_slots = static_cast<int>(first_slot(levels, tiles));
  if (problem.sequences() * tiles > gpu.multiprocessors * plan.resident_blocks) {
    tiling.prefetch_tiles =
        static_cast<int>(tuning.scan_prefetch_bytes / (tile_length() * loaded_bytes(problem)));
  }
  if (!problem.op.precompiled &&
      problem.sequences() * tiles <= gpu.multiprocessors * kFullRegisterBlocks) {
    plan.resident_blocks = min(plan.resident_blocks, kFullRegisterBlocks);
  }
  tiling.head_tiles = tuning.scan_head_tiles * gpu.multiprocessors;
  tiling.back_off_nanoseconds = static_cast<uint32_t>(tuning.scan_back_off_nanoseconds);
  plan.launch = {problem.sequences() * tiles, plan.warps * kWarpSize, 1, {}};
  if (tiles > 1) {
    plan.launch.scratch.tagged_words =
        1 + problem.sequences() * tiling.row_slots * ceil_div(problem.op.state_bytes, 4);
  }
  return plan;
}

}  // namespace monofold::detail
