// A task takes a batch of neighbouring sequences, or a part of each of them whose length is a power
// of two, and therefore a subtree.
#include <memory>
#include <vector>

#include "reduce/cpu_tiles.hpp"
#include "runtime/cpu/ranges.hpp"

namespace monofold::detail::cpu {
namespace {

// Several operators take turns on this much input, which stays in the second-level cache.
constexpr int kSharedBytes = 1 << 16;
constexpr int kStateAlignment = 16;

// A tile's states are those of the first operator, then those of the next.
class Schedule {
 public:
  Schedule(const Problem& problem, std::span<const TileFolder> folders)
      : problem_(problem),
        folders_(folders),
        widest_(folders[0].widest(state_bytes(kBlock) / kBlock)) {}

  void run() const {
    const int64_t sequences = problem_.sequences();
    const int64_t length = max<int64_t>(problem_.length(), 1);
    const auto [threads, batch, part_length] =
        folders_[0].share(widest_, state_bytes(kBlock) / kBlock);
    if (part_length < length) return run_in_parts(batch, part_length);
    const int64_t unit =
        threads == 1 ? sequences : round_up(ceil_div(least_task_length(), length), batch);
    parallel_ranges(sequences, unit, [&](int64_t first, int64_t end) { run_whole(first, end); });
  }

 private:
  void run_whole(int64_t first, int64_t end) const {
    char* states = MONOFOLD_STACK_STATES(state_bytes(widest_));
    for (; first < end; first += widest_) {
      const auto count = static_cast<int>(min<int64_t>(widest_, end - first));
      fold({first, count, 0, problem_.length()}, states);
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

  void fold(const Tile& tile, char* states) const {
    if (folders_.size() == 1) return folders_[0].fold(tile, states);
    const int64_t bytes_of_each = max<int64_t>(tile.length, 1) * problem_.input_bytes();
    const int64_t shared = folders_[0].in_columns() ? tile.count : 1;
    if (shared * bytes_of_each > kSharedBytes) return fold_halves(tile, states);

    const auto each = static_cast<int>(kSharedBytes / bytes_of_each);
    for (int done = 0; done < tile.count; done += each) {
      for_each_operator(tile.count, [&](const TileFolder& folder, int at) {
        folder.fold({tile.first + done, min(each, tile.count - done), tile.start, tile.length},
                    states + at + done * folder.state_bytes());
      });
    }
  }

  void fold_halves(const Tile& tile, char* states) const {
    const Halves halves = Halves::of_elements(tile);
    char* later = MONOFOLD_STACK_STATES(state_bytes(tile.count));
    fold(halves.earlier, states);
    fold(halves.later, later);
    for_each_operator(tile.count, [&](const TileFolder& folder, int at) {
      folder.combine(tile.count, states + at, later + at);
    });
  }

  const Problem& problem_;
  std::span<const TileFolder> folders_;  // one for each operator
  int widest_;                           // the most sequences in a tile
};

}  // namespace

void reduce(std::span<const Reduction> reductions) {
  const Problem& problem = *reductions[0].problem;
  if (reductions.size() == 1) {
    const TileFolder folder(problem, *reductions[0].loops);
    return Schedule(problem, {&folder, 1}).run();
  }
  std::vector<TileFolder> folders;
  for (const Reduction& each : reductions) folders.emplace_back(*each.problem, *each.loops);
  Schedule(problem, folders).run();
}

}  // namespace monofold::detail::cpu
