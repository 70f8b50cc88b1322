// A task takes a batch of neighbouring sequences, or a part of each of them whose length is a power
// of two, and therefore a subtree.
#include "reduce/cpu.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "reduce/cpu_memory_order.hpp"
#include "reduce/cpu_products.hpp"
#include "reduce/cpu_tiles.hpp"
#include "reduce/cpu_transposed.hpp"
#include "runtime/cpu/blocking.hpp"
#include "runtime/cpu/ranges.hpp"

namespace monofold::detail::cpu {
namespace {

// Several operators take turns on this much input, which stays in the second-level cache.
constexpr int kSharedBytes = 1 << 18;
constexpr int kStateAlignment = 16;

// A tile's states are those of the first operator, then those of the next.
class Schedule {
 public:
  Schedule(const Problem& problem, std::span<const TileFolder> folders)
      : problem_(problem), folders_(folders), widest_(folders[0].widest(bytes_of_each())) {}

  void run() const {
    const int64_t sequences = problem_.sequences();
    const int64_t length = max<int64_t>(problem_.length(), 1);
    const auto [threads, batch, part_length] = folders_[0].share(widest_, bytes_of_each());
    if (threads > 1 && try_first_elements()) return;
    if (part_length < length) return run_in_parts(batch, part_length);
    const int64_t unit =
        threads == 1 ? sequences : round_up(ceil_div(least_task_length(), length), batch);
    parallel_ranges(sequences, unit, [&](int64_t first, int64_t end) { run_whole(first, end); });
  }

 private:
  // Waking other threads takes longer than to see that the first elements decide every result.
  bool try_first_elements() const {
    constexpr int kFirst = 256;
    const int64_t sequences = problem_.sequences();
    if (folders_.size() > 1 || !folders_[0].may_decide_early() || sequences > widest_ ||
        problem_.length() < 16 * kFirst) {
      return false;
    }
    const auto count = static_cast<int>(sequences);
    char* states = MONOFOLD_STACK_STATES(state_bytes(count));
    bool are_decided = false;
    parallel_for(1, [&](int64_t /*task*/) {
      folders_[0].fold({0, count, 0, kFirst}, states);
      are_decided = folders_[0].are_decided(count, states);
      if (are_decided) folders_[0].store(0, count, states);
    });
    return are_decided;
  }

  void run_whole(int64_t first, int64_t end) const {
    char* states = MONOFOLD_STACK_STATES(state_bytes(widest_));
    for (; first < end; first += widest_) {
      const auto count = static_cast<int>(min<int64_t>(widest_, end - first));
      const Tile tile = {first, count, 0, problem_.length()};
      if (folders_.size() == 1) {
        folders_[0].reduce(tile, states);
        continue;
      }
      fold(tile, states);
      for_each_operator(count, [&](const TileFolder& folder, int at) {
        folder.store(first, count, states + at);
      });
    }
  }

  void run_in_parts(int batch, int64_t part_length) const {
    const int64_t batches = ceil_div(problem_.sequences(), batch);
    const int64_t parts = ceil_div(problem_.length(), part_length);
    const int bytes = state_bytes(batch);
    const std::unique_ptr<char[]> totals(
        new char[static_cast<std::size_t>(batches * parts * bytes)]);
    const auto total = [&](int64_t which, int64_t part) {
      return totals.get() + (part * batches + which) * bytes;
    };
    const auto count = [&](int64_t which) {
      return static_cast<int>(min<int64_t>(batch, problem_.sequences() - which * batch));
    };

    parallel_for(batches * parts, [&](int64_t task) {
      const int64_t which = task % batches;
      const int64_t start = task / batches * part_length;
      fold({which * batch, count(which), start, min(part_length, problem_.length() - start)},
           total(which, task / batches));
    });

    // Sequences [first, first + width) of a batch.
    const auto join_parts = [&](int64_t which, int first, int width) {
      for_each_operator(count(which), [&](const TileFolder& folder, int at) {
        at += first * folder.state_bytes();
        for (int64_t step = 1; step < parts; step *= 2) {
          for (int64_t part = 0; part + step < parts; part += 2 * step) {
            folder.combine(width, total(which, part) + at, total(which, part + step) + at);
          }
        }
        folder.store(which * batch + first, width, total(which, 0) + at);
      });
    };
    // A state costs several times what an element does.
    const int tasks = threads_for(problem_.sequences() * parts * 16);
    const int slice = round_up(ceil_div(batch, tasks), monofold_simd::kMaxLanes);
    parallel_for(ceil_div(batch, slice), [&](int64_t task) {
      const int first = static_cast<int>(task) * slice;
      for (int64_t which = 0; which < batches && first < count(which); ++which) {
        join_parts(which, first, min(slice, count(which) - first));
      }
    });
  }

  // Calls visit(folder, offset) for each operator, whose states for `count` sequences lie at that
  // offset. Returns the bytes of them all.
  template <class Visit>
  int for_each_operator(int count, const Visit& visit) const {
    int offset = 0;
    for (const TileFolder& folder : folders_) {
      visit(folder, offset);
      offset += round_up(count * folder.state_bytes(), kStateAlignment);
    }
    return offset;
  }

  int state_bytes(int count) const {
    return for_each_operator(count, [](const auto&... /*each*/) {});
  }

  int bytes_of_each() const { return state_bytes(kBlock) / kBlock; }

  void fold(const Tile& tile, char* states) const {
    if (folders_.size() == 1) return folders_[0].fold(tile, states);
    const int64_t input_bytes = max<int64_t>(tile.length, 1) * problem_.input_bytes();
    const int64_t shared = problem_.lies_in_columns() ? tile.count : 1;
    if (shared * input_bytes > kSharedBytes) return fold_halves(tile, states);

    const auto each = static_cast<int>(kSharedBytes / input_bytes);
    for (int done = 0; done < tile.count; done += each) {
      for_each_operator(tile.count, [&](const TileFolder& folder, int at) {
        folder.fold({tile.first + done, min(each, tile.count - done), tile.start, tile.length},
                    states + at + done * folder.state_bytes());
      });
    }
  }

  void fold_halves(const Tile& tile, char* states) const {
    char* later = MONOFOLD_STACK_STATES(state_bytes(tile.count));
    fold(tile.earlier(), states);
    fold(tile.later(), later);
    for_each_operator(tile.count, [&](const TileFolder& folder, int at) {
      folder.combine(tile.count, states + at, later + at);
    });
  }

  const Problem& problem_;
  std::span<const TileFolder> folders_;  // one for each operator
  int widest_;                           // the most sequences in a tile
};

void run_schedule(std::span<const Reduction> reductions) {
  const Problem& problem = *reductions[0].problem;
  if (reductions.size() == 1) {
    const TileFolder folder(problem, *reductions[0].loops);
    return Schedule(problem, {&folder, 1}).run();
  }
  std::vector<TileFolder> folders;
  for (const Reduction& each : reductions) folders.emplace_back(*each.problem, *each.loops);
  Schedule(problem, folders).run();
}

// With each problem replaced by change(problem).
template <class Change>
void run_changed(std::span<const Reduction> reductions, const Change& change) {
  std::vector<Problem> problems;
  problems.reserve(reductions.size());
  Reduction changed[kMaxOutputs];
  for (const Reduction& each : reductions) {
    const std::size_t place = problems.size();
    changed[place] = {&problems.emplace_back(change(*each.problem)), each.loops};
  }
  run_schedule({changed, problems.size()});
}

bool try_one_row(const Problem& problem, const Loops& loops) {
  const auto fold = vector_loops(loops.form).fold_rows;
  const auto row = fold != nullptr ? as_one_row(problem, loops.form, 1) : std::nullopt;
  if (!row) return false;
  bool is_done = false;
  parallel_for(1, [&](int64_t /*task*/) {
    alignas(16) char total[kLargestState];
    alignas(16) char state[kLargestState];
    fold(*row, loops.widen != nullptr ? total : state);
    is_done = loops.widen == nullptr || loops.widen(total, 1, state);
    const int64_t length = problem.length();
    if (is_done) loops.store(Line::across(problem, 0), 0, 1, state, &length);
  });
  return is_done;
}

}  // namespace

void reduce(std::span<const Reduction> reductions) {
  // From here on, a sequence's result is too small a part of the work for its place to matter.
  constexpr int kLongSequence = 64;
  const Problem& problem = *reductions[0].problem;
  if (reductions.size() == 1) {
    const Loops& loops = *reductions[0].loops;
    if (try_one_row(problem, loops) || try_multiply_in_any_order(problem, loops)) return;
  }
  if (problem.arrays.layout.folded.rank > 1 || problem.arrays.operands[0].folded_strides[0] < 0) {
    const auto is_free = [](const Reduction& each) {
      return each.problem->op.any_order && !each.loops->takes_index;
    };
    if (std::ranges::all_of(reductions, is_free)) return run_changed(reductions, in_memory_order);
    // Reading in order would cost more than a pass for each operator.
    Reduction others[kMaxOutputs];
    std::size_t count = 0;
    for (const Reduction& each : reductions) {
      if (!try_reduce_transposed(*each.problem, *each.loops)) others[count++] = each;
    }
    if (count < reductions.size()) return count == 0 ? void() : reduce({others, count});
  }
  const Blocking blocking(problem, 1024);
  if (!blocking.applies() || problem.length() >= kLongSequence) return run_schedule(reductions);
  for (int i = 0; i < blocking.parts(problem); ++i) {
    run_changed(reductions, [&](const Problem& whole) { return blocking.part(whole, i); });
  }
}

}  // namespace monofold::detail::cpu
