// Chooses how a GPU finds the top k: with lists in registers, or with selections in shared memory.
#pragma once

#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/top_k/tilings.hpp>

#include <optional>

namespace monofold::detail {

// The shape of the ranks of top_k/rank.cuh.
struct RankFormat {
  int position_words;
  int bytes;
};

// The narrowest that has room for every position.
inline RankFormat choose_rank_format(const Problem& problem, const Tuning& tuning) {
  const int key_bytes = max(problem.element_size(0), 4);
  const int free_bits =
      8 * key_bytes - top_k_key_bits(problem.element_size(0), problem.stored[0] == DType::float16);
  const int needed = problem.length() >> free_bits == 0 ? 0 : problem.length() >> 32 == 0 ? 1 : 2;
  const int position_words = max(needed, tuning.top_k_position_words);
  return {position_words, key_bytes + 4 * position_words};
}

// A list costs each element some tens of instructions, and a selection each sequence a thousand.
inline bool suits_lists(const Problem& problem, int k, RankFormat rank, const Tuning& tuning) {
  const int list_bytes = ceil_pow2(k) * rank.bytes;
  if (list_bytes > tuning.top_k_list_bytes) return false;
  if (!problem.lies_in_columns())
    return problem.length() <= tuning.top_k_list_row_bytes / rank.bytes;
  return problem.length() <= tuning.top_k_list_column_bytes / rank.bytes ||
         list_bytes <= tuning.top_k_cheap_list_bytes;
}

// The numbers from which to plan the reduction of lists.
inline Tuning tuning_for_lists(const Problem& problem, Tuning tuning) {
  // A staged tile knows where a sequence's input is, for the signs of zeros, only along one axis.
  if (problem.arrays.layout.kept.rank > 1 || problem.length() > tuning.top_k_list_staged_length) {
    tuning.staged_min_bytes = -1;
  }
  tuning.tile_thread_bytes = tuning.top_k_list_tile_bytes;
  tuning.row_run_bytes = tuning.top_k_list_run_bytes;
  tuning.row_small_bytes = 0;
  tuning.row_warp_bytes *= 2;
  tuning.row_lane_steps = tuning.top_k_list_lane_steps;
  tuning.column_thread_steps = tuning.top_k_list_column_steps;
  tuning.column_warps_wanted = tuning.top_k_list_column_warps;
  return tuning;
}

struct TopKPlan {
  TopKScope scope = TopKScope::block;
  bool contiguous = false;
  int run = 0;
  int unroll = 0;
  TopKTiling tiling{};
  Launch launch;
};

class TopKPlanner {
 public:
  TopKPlanner(const Problem& problem, int k, RankFormat rank, const GpuFacts& gpu,
              const Tuning& tuning)
      : problem_(problem),
        tuning_(tuning),
        rank_bytes_(rank.bytes),
        // A little is left for the kernel's static shared memory.
        block_bytes_(gpu.block_shared_bytes - kBankRowBytes),
        wanted_threads_(int64_t{gpu.multiprocessors} * tuning.top_k_warps_wanted * kWarpSize),
        k_(k),
        kept_(ceil_pow2(k)) {}

  // Nothing, if the GPU has too little shared memory for k such ranks.
  std::optional<TopKPlan> plan() {
    plan_.tiling.k = k_;
    plan_.tiling.kept = kept_;
    choose_runs();
    if (!choose_warps() && !choose_block()) return {};
    choose_parts();
    return plan_;
  }

 private:
  int64_t runs() const { return problem_.length() / plan_.run; }

  void choose_runs() {
    constexpr int kMaxRun = 32;
    const int size = problem_.element_size(0);
    const bool dense = row_access(problem_, 0) <= Access::shifted;
    const int64_t longest = min<int64_t>(
        dense ? min(tuning_.top_k_run_bytes / size, kMaxRun) : tuning_.top_k_scattered_run,
        problem_.length() / (int64_t{tuning_.top_k_runs_per_kept} * kept_));
    // The best runs take room of their own while their elements are read.
    const bool has_room = bytes_for(2 * kept_ + kTopKMaxUnroll * kTopKMaxThreads) <= block_bytes_;
    plan_.run = has_room ? static_cast<int>(floor_pow2(longest)) : 1;
    plan_.contiguous = dense && plan_.run * size >= kVectorBytes;
    // A scattered element takes a register, however small it is.
    const int run_bytes = plan_.run * (plan_.contiguous ? size : max(size, 4));
    plan_.unroll = clamp(tuning_.top_k_thread_bytes / run_bytes, 1, kTopKMaxUnroll);
  }

  // A group loads nothing while it selects, so many small ones keep memory the busiest.
  int wanted_group_size() const {
    const int64_t loaders =
        min(floor_pow2(wanted_threads_ / problem_.sequences()), ceil_pow2(runs() / plan_.unroll));
    return clamp(max(static_cast<int>(min<int64_t>(loaders, tuning_.top_k_threads)),
                     kept_ / tuning_.top_k_kept_per_thread),
                 kWarpSize, kTopKMaxThreads);
  }

  bool choose_warps() {
    const bool columns = problem_.lies_in_columns() && !plan_.contiguous;
    if (!columns && wanted_group_size() > kWarpSize) return false;
    plan_.scope = columns ? TopKScope::column : TopKScope::warp;
    const int64_t most = columns ? tuning_.top_k_block_columns : tuning_.top_k_block_rows;
    // With fewer columns, most of each sector that a block loads would be wasted.
    const int least = columns ? 4 : 1;
    for (groups_ = static_cast<int>(min(most, problem_.sequences()));; groups_ /= 2) {
      if (try_to_fit(kWarpSize, block_bytes_ / groups_)) return true;
      if (groups_ / 2 < least) return false;
    }
  }

  bool choose_block() {
    plan_.scope = TopKScope::block;
    groups_ = 1;
    for (int threads = wanted_group_size(); threads >= kWarpSize; threads /= 2) {
      if (try_to_fit(threads, block_bytes_)) return true;
    }
    return false;
  }

  // A vector of padding avoids bank conflicts between neighbouring groups.
  int bytes_for(int ranks) const {
    return round_up(kTopKCounterBytes + ranks * rank_bytes_, kBankRowBytes) + kVectorBytes;
  }

  // Lays out the shared memory of a group of so many threads, as top_k/top_k.cuh uses it.
  bool try_to_fit(int threads, int bytes) {
    const int before = (plan_.scope == TopKScope::column ? plan_.unroll * kWarpSize : 0) +
                       (plan_.run > 1 ? kept_ : 0);
    const int offered = kTopKMaxUnroll * threads;
    const int spare = (bytes - bytes_for(before + kept_ + offered) - kBankRowBytes) / rank_bytes_;
    if (spare < 0) return false;
    TopKTiling& tiling = plan_.tiling;
    tiling.max_candidates = kept_ + min(max(kept_, threads), spare);
    tiling.group_bytes =
        bytes_for(before + static_cast<int>(
                               min<int64_t>(tiling.max_candidates + offered, problem_.length())));
    plan_.launch.threads = groups_ * threads;
    plan_.launch.shared_bytes = groups_ * tiling.group_bytes;
    return true;
  }

  // Sequences are split until the GPU is full, as long as each part has enough to do, and the
  // parts' lists are small beside the input.
  void choose_parts() {
    constexpr int64_t kMaxPartRuns = 1 << 30;
    constexpr int kInputPerScratch = 128;
    constexpr int kFreeScratch = 1 << 19;
    TopKTiling& tiling = plan_.tiling;
    Launch& launch = plan_.launch;
    const int64_t strips = ceil_div(problem_.sequences(), groups_);
    const int64_t lists_bytes = int64_t{groups_} * kept_ * rank_bytes_;
    const int64_t strip_scratch = problem_.length() / kInputPerScratch * problem_.element_size(0) *
                                      problem_.sequences() / strips +
                                  kFreeScratch / strips;
    const int min_runs =
        max(launch.threads / groups_ * plan_.unroll, kept_ * tuning_.top_k_runs_per_kept);
    const int64_t parts =
        min(min(wanted_threads_ / launch.threads / strips, ceil_div(runs(), min_runs)),
            strip_scratch / (lists_bytes + 4));

    tiling.strips = static_cast<int>(strips);
    tiling.part_runs =
        static_cast<int>(min(ceil_div(runs(), max<int64_t>(parts, 1)), kMaxPartRuns));
    tiling.parts = static_cast<int>(ceil_div(runs(), tiling.part_runs));
    tiling.fan_in = max(tuning_.top_k_gathered_per_thread * launch.threads / groups_ / kept_, 4);
    launch.blocks = strips * tiling.parts;
    if (tiling.parts > 1) launch.scratch = {launch.blocks, 0, launch.blocks * lists_bytes};
  }

  const Problem& problem_;
  const Tuning& tuning_;
  int rank_bytes_;
  int block_bytes_;
  int64_t wanted_threads_;
  int k_;
  int kept_;
  int groups_ = 1;  // in a block
  TopKPlan plan_;
};

}  // namespace monofold::detail
