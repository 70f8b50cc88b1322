// Hands out a scan's work. A long row is cut into subtrees: one pass finds their totals, and so
// each one's left siblings, and a second pass scans them independently.
#include <monofold/cpu/scan.hpp>
#include <monofold/device.hpp>

#include <cstring>
#include <vector>

namespace monofold::detail::cpu {
namespace {

// Memory for states, aligned as any of them needs.
class States {
 public:
  States(const Problem& problem, int64_t count)
      : size_(static_cast<std::size_t>(problem.op.state_bytes)),
        bytes_(static_cast<std::size_t>(count) * size_) {}

  std::byte* operator[](int64_t i) { return bytes_.data() + static_cast<std::size_t>(i) * size_; }

 private:
  std::size_t size_;
  std::vector<std::byte> bytes_;
};

void scan_in_subtrees(const Problem& problem, const ScanLoops& loops, const ReduceLoops& folds,
                      int64_t sequence, void* carry) {
  constexpr int kWantedTasks = 256;
  const int64_t begin = problem.arrays.layout.first_index;
  const int64_t end = begin + problem.length();
  const int64_t longest = max<int64_t>(least_task_length(), problem.length() / kWantedTasks);
  std::vector<int64_t> cuts{begin};
  while (cuts.back() < end) {
    cuts.push_back(cuts.back() +
                   (int64_t{1} << subtree_height(cuts.back(), min(end - cuts.back(), longest))));
  }
  const int64_t* start = cuts.data();
  const int64_t tasks = std::ssize(cuts) - 1;

  States totals(problem, tasks);
  parallel_for(tasks - 1, [&](int64_t i) {
    folds.fold_rows(problem, {sequence, 1, start[i] - begin, start[i + 1] - start[i]}, totals[i]);
  });
  States before(problem, tasks * kCarryStates);
  const auto carry_bytes = kCarryStates * static_cast<std::size_t>(problem.op.state_bytes);
  if (carry != nullptr) std::memcpy(before[0], carry, carry_bytes);
  parallel_for(1, [&](int64_t /*task*/) {
    for (int64_t i = 0; i + 1 < tasks; ++i) {
      std::byte* next = before[(i + 1) * kCarryStates];
      std::memcpy(next, before[i * kCarryStates], carry_bytes);
      loops.append(problem, start[i], floor_log2(start[i + 1] - start[i]), totals[i], next);
    }
  });
  parallel_for(tasks, [&](int64_t i) {
    loops.scan_row(problem, sequence, start[i], start[i + 1], before[i * kCarryStates]);
  });
  if (carry != nullptr) std::memcpy(carry, before[(tasks - 1) * kCarryStates], carry_bytes);
}

// Calls scan_some(first, end) for ranges of sequences, each a multiple of `unit` but the last.
template <class ScanSome>
void share_sequences(const Problem& problem, int64_t unit, const ScanSome& scan_some) {
  const int64_t each = round_up(ceil_div<int64_t>(least_task_length(), problem.length()), unit);
  parallel_for(ceil_div(problem.sequences(), each), [&](int64_t task) {
    scan_some(task * each, min(problem.sequences(), (task + 1) * each));
  });
}

}  // namespace

void scan(const Problem& problem, const ScanLoops& loops, const ReduceLoops& folds, void* carry) {
  constexpr int kLeastColumns = 16;
  constexpr int kShortRow = 32;
  const int64_t sequences = problem.sequences();
  const int64_t begin = problem.arrays.layout.first_index;
  const int threads = get_num_threads();

  if (sequences >= kLeastColumns && (problem.lies_in_columns() || problem.length() < kShortRow)) {
    const int64_t width =
        min<int64_t>(round_up(ceil_div(sequences, threads), kLeastColumns), kBlock);
    share_sequences(problem, width, [&](int64_t first, int64_t end) {
      for (; first < end; first += width) {
        loops.scan_columns(problem, first, static_cast<int>(min(width, end - first)));
      }
    });
  } else if (sequences >= threads || problem.length() <= least_task_length()) {
    share_sequences(problem, 1, [&](int64_t first, int64_t end) {
      States before(problem, kCarryStates);
      for (; first < end; ++first) {
        loops.scan_row(problem, first, begin, begin + problem.length(),
                       carry != nullptr ? carry : before[0]);
      }
    });
  } else {
    for (int64_t i = 0; i < sequences; ++i) scan_in_subtrees(problem, loops, folds, i, carry);
  }
}

}  // namespace monofold::detail::cpu
