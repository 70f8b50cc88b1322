#include "accumulate/cpu.hpp"

#include <algorithm>
#include <memory>

#include "reduce/cpu_tiles.hpp"
#include "runtime/cpu/ranges.hpp"

namespace monofold::detail::cpu {
namespace {

// Calls work(batch) for all the sequences, in parallel if it costs so many elements for each.
template <class Work>
void for_each_batch(const TableBatch& all, int64_t cost, const Work& work) {
  const int64_t each = round_up(ceil_div(least_task_length(), cost), all.count);
  parallel_ranges(all.table.sequences, each, [&](int64_t first, int64_t end) {
    for (; first < end; first += all.count) {
      work(TableBatch{all.problem, all.loops, all.table, first,
                      static_cast<int>(min<int64_t>(all.count, end - first))});
    }
  });
}

// A state costs several times what an element does.
constexpr int kStateCost = 16;
constexpr int64_t kSpareBytes = 1 << 19;  // for each thread

}  // namespace

void TableBatch::copy(const char* from, char* to) const {
  std::copy_n(from, count * problem.op.state_bytes, to);
}

void TableBatch::push(int64_t begin, int height, int64_t position, const char* states) const {
  for (; (position >> height & 1) != 0 && position - (int64_t{1} << height) >= begin; ++height) {
    position -= int64_t{1} << height;
    loops.combine(problem, count, totals(height, position), states);
    states = totals(height, position);
  }
  copy(states, totals(height, position));
}

void append(const Problem& problem, const Loops& loops, const SubtreeTable& table, int64_t begin) {
  const int64_t origin = problem.arrays.layout.first_index;
  const Range chunk{origin, origin + problem.length()};
  const int bytes = problem.op.state_bytes;
  const TileFolder folder(problem, loops);
  const Sharing sharing = folder.share(folder.widest(bytes), bytes);
  const TableBatch all{problem, loops, table, 0, sharing.batch};
  const auto append_whole = [&](int width) {
    for_each_batch({problem, loops, table, 0, width}, chunk.length(), [&](const TableBatch& batch) {
      char* states = MONOFOLD_STACK_STATES(batch.count * bytes);
      chunk.for_each_subtree([&](int height, int64_t position) {
        folder.fold({batch.first, batch.count, position - origin, int64_t{1} << height}, states);
        batch.push(begin, height, position, states);
      });
    });
  };
  if (sharing.part_length >= chunk.length()) return append_whole(all.count);

  // Ragged ends make more parts than were planned for. Where their totals would take too much
  // memory, there are sequences enough to share out whole.
  const Parts parts(chunk, sharing.part_length, true);
  const int64_t totals_bytes = parts.size() * table.sequences * bytes;
  const int64_t input_bytes = table.sequences * chunk.length() * problem.input_bytes();
  if (totals_bytes > input_bytes / 64 + sharing.threads * kSpareBytes) {
    const int64_t each = ceil_div<int64_t>(table.sequences, sharing.threads);
    return append_whole(static_cast<int>(min<int64_t>(all.count, each)));
  }

  const int64_t batches = ceil_div(table.sequences, all.count);
  const auto totals =
      std::make_unique_for_overwrite<char[]>(static_cast<std::size_t>(totals_bytes));
  const auto total = [&](int64_t part, int64_t first) {
    return totals.get() + (part * table.sequences + first) * bytes;
  };
  parallel_for(batches * parts.size(), [&](int64_t task) {
    const int64_t first = task % batches * all.count;
    const int64_t part = task / batches;
    folder.fold({first, static_cast<int>(min<int64_t>(all.count, table.sequences - first)),
                 parts[part] - origin, parts[part + 1] - parts[part]},
                total(part, first));
  });
  for_each_batch({problem, loops, table, 0, monofold_simd::kMaxLanes}, parts.size() * kStateCost,
                 [&](const TableBatch& batch) {
                   for (int64_t part = 0; part < parts.size(); ++part) {
                     batch.push(begin, subtree_height(0, parts[part + 1] - parts[part]),
                                parts[part], total(part, batch.first));
                   }
                 });
}

void merge(const Problem& problem, const Loops& loops, const SubtreeTable& table, int64_t begin,
           const SubtreeTable& later, const Range& range) {
  for_each_batch({problem, loops, table, 0, kBlock}, kStateCost, [&](const TableBatch& batch) {
    range.for_each_subtree([&](int height, int64_t position) {
      batch.push(begin, height, position,
                 later.total(height, position, batch.first, problem.op.state_bytes));
    });
  });
}

void finish(const Problem& problem, const Loops& loops, const SubtreeTable& table) {
  for_each_batch({problem, loops, table, 0, kBlock}, kStateCost, [&](const TableBatch& batch) {
    char* total = MONOFOLD_STACK_STATES(batch.count * problem.op.state_bytes);
    char* earlier = MONOFOLD_STACK_STATES(batch.count * problem.op.state_bytes);
    if (problem.length() == 0) make_identities(problem, loops, batch.count, total);
    for_each_height(problem.length(), [&](int height) {
      batch.copy(batch.totals(height, 0), earlier);
      if (problem.length() % (int64_t{1} << height) != 0) {
        loops.combine(problem, batch.count, earlier, total);
      }
      std::swap(earlier, total);
    });
    store_totals(problem, loops, batch.first, batch.count, total);
  });
}

}  // namespace monofold::detail::cpu
