// Keeps the summary of a range (see SummaryTiling): extends it by a later range, or finishes it.
#pragma once

#include <monofold/detail/device/job.cuh>
#include <monofold/detail/device/row_source.cuh>
#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/summary/tilings.hpp>

namespace monofold::detail::cuda {

// The later range's summary is made, or copied, in shared memory, and joined on from there.
template <class Job>
class ExtendSummary {
  using Op = typename Job::Op;
  using State = typename Job::State;

 public:
  using Arguments = KernelArguments<SummaryTiling, Job::kOperands>;
  static constexpr int kMaxThreads = kSummaryThreads;
  static constexpr int kMinBlocks = 1;
  // The kernel that folds the tiles has waited for all that came before, and writes only totals.
  static constexpr bool kAwaitsByItself = true;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const SummaryTiling& tiling = call.tiling;
    const ExtendSummary group(call);
    const int64_t begin = tiling.join.boundary;
    const int64_t end = begin + call.arrays.layout.folded.count;
    const bool has_tiles = tiling.totals != nullptr;
    // L1 may hold lines that earlier kernels have since overwritten. A wait or a fence drops them.
    has_tiles ? acquire() : await_previous_kernel();
    group.load_earlier();
    if (tiling.later.lefts != nullptr) {
      group.for_each_later([&](int height, int64_t position) {
        group.later(height, position) = group.in(tiling.later, height, position);
      });
    } else {
      const RowSource<Job, kRun> elements(call.arrays, group.sequence_);
      MONOFOLD_NO_UNROLL
      for (int side = 0; side < (has_tiles ? 2 : 1); ++side) {
        group.sum_up(elements, begin, 0, side == 0 ? begin : tiling.body_end,
                     side == 0 && has_tiles ? tiling.body_begin : end);
      }
    }
    if (has_tiles) {
      await_previous_kernel();
      const int64_t first = tiling.body_begin >> tiling.tile_height;
      const StoredStates<Op> totals{group.op_,
                                    static_cast<const State*>(tiling.totals) + group.sequence_,
                                    tiling.table.sequences};
      group.sum_up(totals, first, tiling.tile_height, first, tiling.body_end >> tiling.tile_height);
    }
    sync_block();
    group.join();
  }

 private:
  static constexpr int kRun = clamp(floor_pow2(64 / int{sizeof(typename Job::Input)}), 1, 8);
  // Positions in a left child and in a right one, of any height.
  static constexpr int64_t kLeft = 0;
  static constexpr int64_t kRight = -1;

  MONOFOLD_DEVICE explicit ExtendSummary(const Arguments& call)
      : op_(call.arrays.parameters.template as<Op>()),
        tiling_(call.tiling),
        x_(thread_index() % tiling_.across),
        y_(thread_index() / tiling_.across),
        sequence_(int64_t{block_index()} * tiling_.across.value() + x_),
        active_(y_ < tiling_.down && sequence_ < tiling_.table.sequences) {}

  MONOFOLD_DEVICE State& in_shared(int row) const {
    return reinterpret_cast<State*>(dynamic_shared())[row * tiling_.across.value() + x_];
  }
  MONOFOLD_DEVICE State& node(int y) const { return in_shared(y); }
  MONOFOLD_DEVICE State& later(int height, int64_t position) const {
    return in_shared(tiling_.down + 2 * height + static_cast<int>(position >> height & 1));
  }
  MONOFOLD_DEVICE State& earlier(int height) const {
    return in_shared(tiling_.down + 2 * tiling_.heights + height);
  }
  MONOFOLD_DEVICE State& in(const SubtreeTable& table, int height, int64_t position) const {
    return *reinterpret_cast<State*>(table.total(height, position, sequence_, sizeof(State)));
  }

  MONOFOLD_DEVICE void load_earlier() const {
    MONOFOLD_NO_UNROLL
    for (int height = y_; active_ && height < tiling_.join.top; height += tiling_.down) {
      if (tiling_.join.boundary >> height & 1) earlier(height) = in(tiling_.table, height, kLeft);
    }
  }

  // The group's threads share the later range's subtrees.
  template <class Visit>
  MONOFOLD_DEVICE void for_each_later(const Visit& visit) const {
    MONOFOLD_NO_UNROLL
    for (int height = y_; active_ && height < tiling_.heights; height += tiling_.down) {
      if (tiling_.join.later.lefts >> height & 1) visit(height, kLeft);
      if (tiling_.join.later.rights >> height & 1) visit(height, kRight);
    }
  }

  // Finds the largest subtrees among nodes [low, high) of a height. The source starts with node
  // `first`. The whole block calls.
  template <class Source>
  MONOFOLD_DEVICE void sum_up(const Source& source, int64_t first, int height, int64_t low,
                              int64_t high) const {
    const auto low_at = [=](int level) { return ((low - 1) >> level) + 1; };
    int level = 0;
    while ((high >> level) - low_at(level) > tiling_.down) ++level;
    const auto nodes = static_cast<int>(max<int64_t>((high >> level) - low_at(level), 0));

    // A thread folds a node of that level, or one that is left over at either end of a lower level.
    sync_block();
    MONOFOLD_NO_UNROLL
    for (int job = y_; active_ && job < nodes + 2 * level; job += tiling_.down) {
      const int own = job < nodes ? level : (job - nodes) / 2;
      const bool is_right = (job - nodes) % 2 != 0;
      const int64_t index = job < nodes ? low_at(level) + job
                            : is_right  ? low_at(own)
                                        : (high >> own) - 1;
      if (job >= nodes && (low_at(own) >= high >> own || (index & 1) != is_right)) continue;
      (job < nodes ? node(job) : later(height + own, -(index & 1))) =
          fold_with_lanes<1, 1>(op_, source, (index << own) - first, int64_t{1} << own);
    }

    // A subtree's total stays where its first node was.
    const int64_t mine = low_at(level) + y_;
    MONOFOLD_NO_UNROLL
    for (int up = 0; low_at(level + up) < high >> (level + up); ++up) {
      sync_block();
      const int64_t index = mine >> up;
      const int64_t after = high >> (level + up);
      if (!active_ || index << up != mine || index >= after) continue;
      if ((index & 1) != 0 ? y_ < 1 << up : index + 1 == after) {
        later(height + level + up, -(index & 1)) = node(y_);
      } else if ((index & 1) == 0) {
        node(y_) = op_.combine(node(y_), node(y_ + (1 << up)));
      }
    }
  }

  MONOFOLD_DEVICE void join() const {
    const Join& join = tiling_.join;
    for_each_later([&](int height, int64_t position) {
      if (position == kRight && height < join.top) return;
      in(tiling_.table, height, position) = later(height, position);
    });
    if (!active_ || y_ + 1 != tiling_.down || join.top == 0) return;
    State total = later(join.lowest, kRight);
    MONOFOLD_NO_UNROLL
    for (int height = join.lowest; height < join.top; ++height) {
      const bool grows_left = (join.boundary >> height & 1) != 0;
      const State other = grows_left ? earlier(height) : later(height, kRight);
      total = op_.combine(grows_left ? other : total, grows_left ? total : other);
    }
    in(tiling_.table, join.top, join.boundary) = total;
  }

  const Op& op_;
  const SummaryTiling& tiling_;
  const int x_;
  const int y_;
  const int64_t sequence_;
  const bool active_;
};

// Writes the results of sequences that the summary has whole.
template <class Job>
struct FinishSummary {
  using Arguments = KernelArguments<SubtreeTable, Job::kOperands>;
  static constexpr int kMaxThreads = kReduceThreads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    using State = typename Job::State;
    const auto& op = call.arrays.parameters.template as<typename Job::Op>();
    const int64_t sequence = int64_t{block_index()} * kReduceThreads + thread_index();
    const int64_t length = call.arrays.layout.folded.count;
    if (sequence >= call.tiling.sequences) return;
    State total = op.identity();
    MONOFOLD_NO_UNROLL
    for (int64_t rest = length; rest != 0; rest &= rest - 1) {
      const State earlier = *reinterpret_cast<const State*>(
          call.tiling.total(count_trailing_ones(~rest), 0, sequence, sizeof(State)));
      total = rest == length ? earlier : op.combine(earlier, total);
    }
    Job::store(call.arrays, sequence, total);
  }
};

template <class Job, SummaryStep Step>
struct Summarize : If<Step == SummaryStep::extend, ExtendSummary<Job>, FinishSummary<Job>> {};

}  // namespace monofold::detail::cuda
