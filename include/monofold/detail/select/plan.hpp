// Chooses how blocks share the sequences of a selection.
#pragma once

#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/select/tilings.hpp>

namespace monofold::detail {

template <class Goals>
struct SelectPlan {
  SelectTiling<Goals> tiling{};
  Launch launch;
  int short_length = 0;  // if a thread takes a whole sequence: a bound on its length
};

template <class Goals>
SelectPlan<Goals> plan_select(const Problem& problem, const Goals& own, int goals, int digits,
                              const GpuFacts& gpu, const Tuning& tuning) {
  constexpr int kRowThreads = kSelectThreads / 2;
  constexpr int64_t kLongestPart = 1 << 25;
  const int64_t length = problem.length();
  SelectPlan<Goals> plan;
  SelectTiling<Goals>& tiling = plan.tiling;
  tiling = {1, problem.lies_in_columns(), goals, digits, 1, length, 0, own};
  if (length <= tuning.select_short_length) {
    plan.short_length = max(ceil_pow2(static_cast<int>(length)), 4);
    plan.launch = {ceil_div(problem.sequences(), kRowThreads), kRowThreads, 1, {}};
    return plan;
  }

  const int64_t row_threads = clamp<int64_t>(
      floor_pow2(max<int64_t>(length / tuning.select_thread_length, 1)), kWarpSize, kRowThreads);
  tiling.strip = static_cast<int>(min(tiling.in_columns ? kWarpSize : kRowThreads / row_threads,
                                      ceil_pow2(problem.sequences())));
  const int64_t strips = ceil_div(problem.sequences(), tiling.strip) * goals;
  const int64_t wanted = int64_t{gpu.multiprocessors} * tuning.select_blocks_wanted;
  const int64_t most = length * tiling.strip / tuning.select_block_elements;
  // A split takes a launch for each digit, and so pays only if it is into several parts.
  const int64_t useful = min(wanted / strips, most);
  tiling.parts = static_cast<int>(max(useful >= 4 ? useful : 1, ceil_div(length, kLongestPart)));
  tiling.part_length = round_up(ceil_div(length, tiling.parts), kWarpSize);
  plan.launch = {strips * tiling.parts,
                 tiling.in_columns ? kSelectThreads : kRowThreads,
                 1,
                 {},
                 tiling.strip * kSelectBins * 4};
  if (tiling.parts > 1)
    plan.launch.scratch.plain_bytes = strips * tiling.strip * shared_words(digits) * 8;
  return plan;
}

}  // namespace monofold::detail
