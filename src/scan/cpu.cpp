// Hands out a scan's work. With enough sequences, a task takes a batch of whole ones. Otherwise it
// takes a subtree of each: it folds that, learns its left siblings from the task before, and scans
// it while it is still in the cache. So memory is read once either way.
#include "scan/cpu.hpp"

#include <algorithm>
#include <atomic>
#include <memory>

#include "accumulate/cpu.hpp"
#include "reduce/cpu_tiles.hpp"
#include "runtime/cpu/blocking.hpp"
#include "runtime/cpu/ranges.hpp"
#include "runtime/cpu/spin.hpp"
#include "scan/cpu_tiles.hpp"

namespace monofold::detail::cpu {
namespace {

using monofold_simd::kMaxLanes;

class ScanSchedule {
 public:
  ScanSchedule(const Problem& problem, const Loops& loops, const SubtreeTable* carry)
      : problem_(problem),
        loops_(loops),
        scanner_(problem, loops),
        carry_(carry),
        heights_(floor_log2(problem.arrays.layout.first_index + problem.length()) + 1) {}

  void run() const {
    // Narrower batches would use too little of each page.
    constexpr int kMinColumns = 256;
    // With this many rows each, no thread is left idle for long.
    constexpr int kRowsPerThread = 4;
    const int64_t sequences = problem_.sequences();
    const int threads = threads_for(sequences * problem_.length());
    const int64_t each = ceil_div(least_task_length(), problem_.length());
    if (!scanner_.in_columns()) {
      const int batch = scanner_.widest();
      const int64_t batches = ceil_div(sequences, batch);
      const bool is_even =
          sequences % (batch * threads) == 0 || batches >= kRowsPerThread * threads;
      return threads == 1 || is_even || each > batch ? run_whole(batch, round_up(each, batch))
                                                     : run_in_subtrees(batch, threads);
    }
    if (threads > 1 && sequences < kMinColumns * threads && each < kMinColumns) {
      return run_in_subtrees(columns_in_batch(ceil_div(sequences, kMinColumns)), threads);
    }
    const int batch = columns_in_batch(round_up(ceil_div(sequences, scanner_.widest()), threads));
    run_whole(batch, round_up(each, batch));
  }

 private:
  int columns_in_batch(int64_t batches) const {
    return round_up(static_cast<int>(ceil_div(problem_.sequences(), batches)), kMaxLanes);
  }

  int bytes_before(int batch) const { return heights_ * batch * problem_.op.state_bytes; }

  // A thread takes at least `each` sequences at a time.
  void run_whole(int batch, int64_t each) const {
    const int64_t step = scanner_.in_columns() || carry_ != nullptr ? batch : each;
    parallel_ranges(problem_.sequences(), each, [&](int64_t first, int64_t end) {
      const Before before = {MONOFOLD_STACK_STATES(bytes_before(batch)), batch};
      for (; first < end; first += step) {
        const Tile tile = {first, static_cast<int>(min(step, end - first)), 0, problem_.length()};
        load_carry(tile, before);
        scanner_.scan(tile, before, carry_ != nullptr);
        store_carry(tile, before);
      }
    });
  }

  void run_in_subtrees(int batch, int threads) const {
    const int64_t begin = problem_.arrays.layout.first_index;
    const int64_t end = begin + problem_.length();
    const Parts starts({begin, end}, floor_pow2(least_task_length() / batch), false);
    const int64_t parts = starts.size();

    const TileFolder folder(problem_, loops_);
    const std::unique_ptr<char[]> shared(new char[static_cast<std::size_t>(bytes_before(batch))]);
    const Before passed = {shared.get(), batch};
    const auto tile_of = [&](int64_t task) {
      const int64_t first = task / parts * batch;
      const int64_t position = starts[task % parts];
      return Tile{first, static_cast<int>(min<int64_t>(batch, problem_.sequences() - first)),
                  position - begin, starts[task % parts + 1] - position};
    };
    const int64_t tasks = ceil_div(problem_.sequences(), batch) * parts;
    std::atomic<int64_t> taken = 0;
    std::atomic<int64_t> turn = 0;
    parallel_for(threads, [&](int64_t /*thread*/) {
      char* total = MONOFOLD_STACK_STATES(batch * problem_.op.state_bytes);
      const Before own = {MONOFOLD_STACK_STATES(bytes_before(batch)), batch};
      for (int64_t task = taken++; task < tasks;) {
        const Tile tile = tile_of(task);
        const int64_t position = begin + tile.start;
        const bool is_last = position + tile.length == end;
        if (!is_last) folder.fold(tile, total);

        wait_until([&] { return turn.load(std::memory_order_acquire) == task; });
        if (tile.start == 0) load_carry(tile, passed);
        for_each_height(position,
                        [&](int height) { copy(at(passed, height), at(own, height), tile); });
        if (!is_last) push(passed, position, tile, total);
        turn.store(task + 1, std::memory_order_release);

        // The next tile is read from memory while this one is written.
        task = taken++;
        const Tile next = tile_of(min(task, tasks - 1));
        scanner_.scan(tile, own, is_last && carry_ != nullptr, &next);
        if (is_last) store_carry(tile, own);
      }
    });
  }

  // Moves `before` on past a subtree.
  void push(const Before& before, int64_t position, const Tile& tile, const char* total) const {
    const SubtreeTable table = {before.states, nullptr, before.stride};
    TableBatch{problem_, loops_, table, 0, tile.count}.push(0, subtree_height(0, tile.length),
                                                            position, total);
  }

  void load_carry(const Tile& tile, const Before& before) const {
    for_each_height(carry_ != nullptr ? problem_.arrays.layout.first_index : 0,
                    [&](int height) { copy(carried(tile, height), at(before, height), tile); });
  }

  void store_carry(const Tile& tile, const Before& before) const {
    for_each_height(carry_ != nullptr ? problem_.arrays.layout.first_index + problem_.length() : 0,
                    [&](int height) { copy(at(before, height), carried(tile, height), tile); });
  }

  char* carried(const Tile& tile, int height) const {
    return carry_->total(height, 0, tile.first, problem_.op.state_bytes);
  }

  char* at(const Before& before, int height) const {
    return before.states + height * before.stride * problem_.op.state_bytes;
  }

  void copy(const char* from, char* to, const Tile& tile) const {
    std::copy_n(from, tile.count * problem_.op.state_bytes, to);
  }

  const Problem& problem_;
  const Loops& loops_;
  TileScanner scanner_;
  const SubtreeTable* carry_;
  int heights_;
};

bool try_scan_one_row(const Problem& problem, const Loops& loops) {
  const auto scan_rows = vector_loops(loops.form).scan_rows;
  const bool suits = scan_rows != nullptr && !loops.form.own_finish && !problem.exclusive;
  const auto row = suits ? as_one_row(problem, loops.form, 2) : std::nullopt;
  if (!row) return false;
  parallel_for(1, [&](int64_t /*task*/) {
    char* before = MONOFOLD_STACK_STATES(kMaxHeight * problem.op.state_bytes);
    const Results results = {{problem.arrays.operands[1].data, 0}, false, false};
    scan_rows(*row, {results, false, row->length, before, 1});
  });
  return true;
}

}  // namespace

void scan(const Problem& problem, const Loops& loops, const SubtreeTable* carry) {
  if (carry == nullptr && try_scan_one_row(problem, loops)) return;
  const auto run = [&](const Problem& part) { ScanSchedule(part, loops, carry).run(); };
  // A table has its sequences in their own order.
  carry != nullptr ? run(problem) : in_blocks(problem, run);
}

}  // namespace monofold::detail::cpu
