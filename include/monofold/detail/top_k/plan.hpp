// Chooses how a GPU finds the top k: with lists in registers, or with selections in shared memory.
#pragma once

#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/detail/top_k/tilings.hpp>

#include <optional>

namespace monofold::detail {

// Up to this k, scratch memory is as small as that of a reduction.
inline constexpr int kTopKSmallK = 32;

// The shape of the ranks of top_k/rank.cuh.
struct RankFormat {
  int position_words;
  int bytes;
};

// The narrowest that has room for every position.
inline RankFormat choose_rank_format(const Problem& problem, int least_position_words) {
  const int key_bytes = max(problem.element_size(0), 4);
  const int free_bits =
      8 * key_bytes - top_k_key_bits(problem.element_size(0), problem.stored[0] == DType::float16);
  const int needed = problem.length() >> free_bits == 0 ? 0 : problem.length() >> 32 == 0 ? 1 : 2;
  const int position_words = max(needed, least_position_words);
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

// See DoubleRank in top_k/list.cuh.
inline bool fits_in_doubles(const Problem& problem, RankFormat rank) {
  return rank.bytes == sizeof(double) && rank.position_words == 1 &&
         problem.length() >> kDoubleRankPositionBits == 0;
}

// How many neighbours share a rank in a list. The best are then read again.
inline int list_bundle(const Problem& problem, int k, const Tuning& tuning) {
  constexpr int kBundle = 4;
  constexpr int kLongestList = 8;
  return k <= kLongestList &&
                 problem.length() > max(tuning.top_k_list_staged_length,
                                        tuning.top_k_bundled_bytes / problem.element_size(0))
             ? kBundle
             : 1;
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

// Whether the columns' maxima are so many that they must be stored in whole sectors.
inline bool suits_run_maxima(const Problem& problem, int run) {
  constexpr int kLongestRun = 16;
  return run <= kLongestRun &&
         problem.arrays.layout.kept.extents[0] * problem.element_size(0) >= kVectorBytes;
}

struct TopKPlan {
  TopKScope scope = TopKScope::block;
  TopKRuns runs = TopKRuns::scattered;
  int run = 0;
  int unroll = 0;
  int slots = 0;        // the most candidates for each thread
  int sorted_each = 0;  // ranks for each thread
  bool split = false;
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
        block_bytes_(gpu.block_shared_bytes - 2 * kBankRowBytes),
        multiprocessors_(gpu.multiprocessors),
        wanted_threads_(int64_t{gpu.multiprocessors} * tuning.top_k_warps_wanted * kWarpSize),
        k_(k),
        kept_(ceil_pow2(k)) {
    constexpr uint32_t kBinades = 4;
    plan_.tiling.k = k_;
    plan_.tiling.kept = kept_;
    plan_.tiling.first_step =
        !is_float(problem.stored[0]) ? ~0U : kBinades << (problem.element_size(0) == 8 ? 20 : 23);
  }

  // Nothing, if the GPU has too little shared memory for k such ranks.
  std::optional<TopKPlan> plan() {
    const Operand& values = problem_.arrays.operands[1];
    plan_.tiling.writes_across = values.kept_strides[0] == problem_.element_size(1);
    choose_runs();
    if (!choose_warps() && !choose_block(wanted_group_size())) return {};
    choose_parts();
    plan_.split = plan_.tiling.parts > 1;
    return plan_;
  }

  // The one kernel that takes any problem with this k.
  std::optional<TopKPlan> plan_general() {
    plan_.run = 1;
    plan_.unroll = kTopKMaxUnroll;
    plan_.split = true;
    if (!choose_block(clamp(kept_ / tuning_.top_k_kept_per_thread, 2 * kWarpSize, kTopKMaxThreads)))
      return {};
    plan_.slots = slots_for(plan_.tiling.max_candidates + kTopKMaxUnroll * plan_.launch.threads,
                            plan_.launch.threads);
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
    if (has_room && try_reduced_runs()) return;
    plan_.run = has_room ? static_cast<int>(floor_pow2(longest)) : 1;
    const bool contiguous = dense && plan_.run * size >= kVectorBytes;
    if (contiguous) plan_.runs = TopKRuns::contiguous;
    // A scattered element takes a register, however small it is.
    const int run_bytes = plan_.run * (contiguous ? size : max(size, 4));
    plan_.unroll = clamp(tuning_.top_k_thread_bytes / run_bytes, 1, kTopKMaxUnroll);
  }

  // A reduction reads long columns faster than a selection does. Longer runs leave fewer maxima to
  // select from, but more elements to read again. For a small k they keep scratch memory small.
  bool try_reduced_runs() {
    constexpr int kLongestRun = 256;
    int run = k_ <= kTopKSmallK ? 64 : 4;
    if (!problem_.lies_in_columns() || problem_.arrays.layout.kept.rank == kMaxAxes ||
        problem_.length() / run / kept_ < tuning_.top_k_reduced_runs_per_kept) {
      return false;
    }
    while (run < kLongestRun &&
           problem_.length() / kept_ >= int64_t{4} * run * run * tuning_.top_k_reread_cost)
      run *= 2;
    plan_.runs = TopKRuns::reduced;
    plan_.run = run;
    plan_.unroll = kTopKMaxUnroll;
    plan_.tiling.maxima_pitch = round_up(runs(), 2 * kVectorBytes / problem_.element_size(0));
    return true;
  }

  // A group loads nothing while it selects, so many small ones keep memory the busiest.
  int wanted_group_size() const {
    const int64_t loaders =
        min(floor_pow2(wanted_threads_ / problem_.sequences()), ceil_pow2(runs() / plan_.unroll));
    const int share = problem_.sequences() <= 2 * multiprocessors_ ? 2 : 1;
    return clamp(max(static_cast<int>(min<int64_t>(loaders, tuning_.top_k_threads)),
                     kept_ * share / tuning_.top_k_kept_per_thread),
                 kWarpSize, kTopKMaxThreads);
  }

  bool choose_warps() {
    const bool columns = problem_.lies_in_columns() && plan_.runs == TopKRuns::scattered;
    const bool is_few =
        problem_.sequences() < int64_t{multiprocessors_} * tuning_.top_k_few_columns;
    if (kept_ > kWarpSize * tuning_.top_k_kept_per_thread ||
        ((!columns || is_few) && wanted_group_size() > kWarpSize))
      return false;
    plan_.scope = columns ? TopKScope::column : TopKScope::warp;
    const int64_t most = columns || plan_.tiling.writes_across ? tuning_.top_k_block_columns
                                                               : tuning_.top_k_block_rows;
    // With fewer columns, most of each sector that a block loads would be wasted.
    const int least = columns ? 4 : 1;
    for (groups_ = static_cast<int>(min(most, problem_.sequences()));; groups_ /= 2) {
      if (try_to_fit(kWarpSize, block_bytes_ / groups_)) return true;
      if (groups_ / 2 < least) return false;
    }
  }

  bool choose_block(int wanted) {
    plan_.scope = TopKScope::block;
    groups_ = 1;
    for (int threads = wanted; threads >= kWarpSize; threads /= 2) {
      if (try_to_fit(threads, block_bytes_)) return true;
    }
    return false;
  }

  static int slots_for(int ranks, int threads) { return round_up(ceil_div(ranks, threads), 4); }

  // A vector of padding avoids bank conflicts between neighbouring groups.
  int bytes_for(int ranks) const {
    return round_up(ranks * rank_bytes_, kBankRowBytes) + kVectorBytes;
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
    const auto most =
        static_cast<int>(clamp<int64_t>(problem_.length(), kept_, tiling.max_candidates + offered));
    tiling.group_bytes = bytes_for(before + most);
    plan_.slots = slots_for(most, threads);
    plan_.sorted_each = ceil_div(kept_, threads);
    plan_.launch.threads = groups_ * threads;
    plan_.launch.shared_bytes = groups_ * tiling.group_bytes;
    return true;
  }

  // Sequences are split until the GPU is full, as long as each part has enough to do, and the
  // parts' lists are small beside the input.
  void choose_parts() {
    constexpr int64_t kMaxPartRuns = 1 << 30;
    const int input_per_scratch = k_ > kTopKSmallK                  ? 16
                                  : plan_.runs == TopKRuns::reduced ? 1024
                                                                    : 128;
    constexpr int kFreeScratch = 1 << 19;
    TopKTiling& tiling = plan_.tiling;
    Launch& launch = plan_.launch;
    const int64_t strips = ceil_div(problem_.sequences(), groups_);
    const int64_t lists_bytes = int64_t{groups_} * kept_ * rank_bytes_;
    const int64_t strip_scratch = problem_.length() / input_per_scratch * problem_.element_size(0) *
                                      problem_.sequences() / strips +
                                  kFreeScratch / strips;
    const int min_runs =
        max(launch.threads / groups_ * plan_.unroll, kept_ * tuning_.top_k_runs_per_kept);
    const int64_t wanted =
        k_ > kTopKSmallK ? min(wanted_threads_, int64_t{multiprocessors_} *
                                                    tuning_.top_k_large_warps_wanted * kWarpSize)
                         : wanted_threads_;
    const int64_t parts = min(min(wanted / launch.threads / strips, ceil_div(runs(), min_runs)),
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
  int multiprocessors_;
  int64_t wanted_threads_;
  int k_;
  int kept_;
  int groups_ = 1;  // in a block
  TopKPlan plan_;
};

}  // namespace monofold::detail
