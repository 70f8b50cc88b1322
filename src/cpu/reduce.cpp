// A task takes a batch of neighbouring sequences, or a part of each of them whose length is a power
// of two, and therefore a subtree.
#include <monofold/cpu/reduce.hpp>

#include <vector>

namespace monofold::detail::cpu {
namespace {

// Fewer columns than this are faster one at a time.
constexpr int kMinColumns = 8;
// Enough to keep any number of threads evenly busy.
constexpr int kWantedTasks = 256;
// Several operators take turns on this much input, which stays in the second-level cache.
constexpr int kSharedBytes = 1 << 16;
constexpr int kStateAlignment = 16;

// One tile's states: those of the first operator, then those of the next.
struct alignas(kStateAlignment) States {
  char bytes[kBlock * 48];
};

class Schedule {
 public:
  explicit Schedule(std::span<const Reduction> reductions)
      : reductions_(reductions),
        problem_(*reductions[0].problem),
        in_columns_(problem_.lies_in_columns() && problem_.sequences() >= kMinColumns &&
                    problem_.length() > 0) {
    while (state_bytes(widest_) > sizeof(States)) widest_ /= 2;
    if (in_columns_) {
      longest_ = kColumnRun;
    } else if (reductions.size() > 1) {
      longest_ = kSharedBytes / problem_.input_bytes();
      widest_ = static_cast<int>(
          clamp<int64_t>(longest_ / max<int64_t>(problem_.length(), 1), 1, widest_));
    }
  }

  void run() const {
    const int64_t sequences = problem_.sequences();
    const int64_t length = max<int64_t>(problem_.length(), 1);
    const int64_t task_length = least_task_length();
    const int64_t batch = in_columns_ ? min<int64_t>(sequences, widest_) : 1;
    const int64_t wanted_parts = ceil_div<int64_t>(kWantedTasks, ceil_div(sequences, batch));
    const int64_t part_length = ceil_pow2(max(task_length / batch, ceil_div(length, wanted_parts)));
    if (part_length < length) return run_in_parts(static_cast<int>(batch), part_length);

    const int64_t each = round_up(ceil_div(task_length, length), batch);
    parallel_for(ceil_div(sequences, each), [&](int64_t task) {
      const int64_t end = min(sequences, (task + 1) * each);
      States states;
      for (int64_t first = task * each; first < end; first += widest_) {
        const auto count = static_cast<int>(min<int64_t>(widest_, end - first));
        fold({first, count, 0, problem_.length()}, states.bytes);
        store(first, count, states.bytes);
      }
    });
  }

 private:
  void run_in_parts(int batch, int64_t part_length) const {
    const int64_t batches = ceil_div(problem_.sequences(), batch);
    const int64_t parts = ceil_div(problem_.length(), part_length);
    const std::size_t bytes = state_bytes(batch);
    std::vector<char> totals(static_cast<std::size_t>(batches * parts) * bytes);
    const auto total = [&](int64_t which, int64_t part) {
      return totals.data() + static_cast<std::size_t>(part * batches + which) * bytes;
    };
    const auto count = [&](int64_t which) {
      return static_cast<int>(min<int64_t>(batch, problem_.sequences() - which * batch));
    };

    parallel_for(batches * parts, [&](int64_t task) {
      const int64_t which = task % batches;
      const int64_t start = task / batches * part_length;
      // Neighbouring totals share cache lines, so each is written only once.
      States states;
      fold({which * batch, count(which), start, min(part_length, problem_.length() - start)},
           states.bytes);
      std::memcpy(total(which, task / batches), states.bytes, state_bytes(count(which)));
    });
    parallel_for(1, [&](int64_t /*task*/) {
      for (int64_t which = 0; which < batches; ++which) {
        for (int64_t width = 1; width < parts; width *= 2) {
          for (int64_t part = 0; part + width < parts; part += 2 * width) {
            combine(count(which), total(which, part), total(which, part + width));
          }
        }
        store(which * batch, count(which), total(which, 0));
      }
    });
  }

  // Calls visit(problem, loops, offset) for each operator, whose states for `count` sequences lie
  // at that offset. Returns the bytes of them all.
  template <class Visit>
  std::size_t for_each_operator(int count, const Visit& visit) const {
    int offset = 0;
    for (const auto& [problem, loops] : reductions_) {
      visit(*problem, *loops, offset);
      offset += round_up(count * problem->op.state_bytes, kStateAlignment);
    }
    return static_cast<std::size_t>(offset);
  }

  std::size_t state_bytes(int count) const {
    return for_each_operator(count, [](const auto&... /*each*/) {});
  }

  void fold(const Tile& tile, char* states) const {
    if (tile.length > longest_) return fold_halves(tile, states);
    for_each_operator(tile.count, [&](const Problem& problem, const ReduceLoops& loops, int at) {
      (in_columns_ ? loops.fold_columns : loops.fold_rows)(problem, tile, states + at);
    });
  }

  void fold_halves(const Tile& tile, char* states) const {
    const int64_t left = floor_pow2(tile.length - 1);
    States later;
    fold({tile.first, tile.count, tile.start, left}, states);
    fold({tile.first, tile.count, tile.start + left, tile.length - left}, later.bytes);
    combine(tile.count, states, later.bytes);
  }

  void combine(int count, char* earlier, const char* later) const {
    for_each_operator(count, [&](const Problem& problem, const ReduceLoops& loops, int at) {
      loops.combine(problem, count, earlier + at, later + at);
    });
  }

  void store(int64_t first, int count, const char* states) const {
    for_each_operator(count, [&](const Problem& problem, const ReduceLoops& loops, int at) {
      loops.store(problem, first, count, states + at);
    });
  }

  std::span<const Reduction> reductions_;
  const Problem& problem_;
  bool in_columns_;
  // The largest tile that an operator's loops are given.
  int widest_ = kBlock;
  int64_t longest_ = problem_.length();
};

}  // namespace

void reduce(std::span<const Reduction> reductions) { Schedule(reductions).run(); }

}  // namespace monofold::detail::cpu
