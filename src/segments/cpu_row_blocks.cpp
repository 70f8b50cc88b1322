#include "segments/cpu_row_blocks.hpp"

#include <monofold/detail/cpu/runtime.hpp>

#include <cstring>

#include "runtime/cpu/prefetch.hpp"
#include "runtime/cpu/ranges.hpp"

namespace monofold::detail::cpu {
namespace {

// A task takes a range of partitions; or of many columns, one partition and a block of its columns.
template <class Take>
void for_each_task(const Rows& rows, int64_t columns, const Take& take, int widest = kBlock) {
  const int64_t width = min<int64_t>(columns, widest);
  const Partitions partitions{rows.count, rows.entries(),
                              max<int64_t>(least_task_length() / width, kSubrowLength)};
  const auto cut = [&](int64_t partition) { return partitions.cut(rows.offsets, partition); };
  const int64_t strips = ceil_div(columns, width);
  if (strips == 1) {
    return parallel_ranges(partitions.count(), 1, [&](int64_t first, int64_t end) {
      take(cut(first), cut(end), 0, columns);
    });
  }
  parallel_for(partitions.count() * strips, [&](int64_t task) {
    const int64_t first = task % strips * width;
    take(cut(task / strips), cut(task / strips + 1), first, min(first + width, columns));
  });
}

// Lists the first of these rows, as far as they are not long and fit a block. Returns how many.
int list_short_rows(const int64_t* offsets, int64_t rows, int max_entries, bool may_be_long,
                    int* __restrict bounds) {
  const int64_t first = offsets[0];
  // Unlike a search with branches, this mispredicts none.
  int count = 0;
  for (int step = kBlock; step > 0; step /= 2) {
    const int further = static_cast<int>(min<int64_t>(count + step, rows));
    count = offsets[further] - first <= max_entries ? further : count;
  }
  prefetch_lines(offsets, 2 * kBlock * sizeof(int64_t), count * int64_t{sizeof(int64_t)});
  for (int i = 1; i <= count; ++i) bounds[i] = static_cast<int>(offsets[i] - first);
  if (!may_be_long) return count;
  int spare = 0;  // negative if a row is long
  for (int i = 0; i < count; ++i) spare |= kSubrowLength - (bounds[i + 1] - bounds[i]);
  if (spare >= 0) return count;
  for (count = 0; bounds[count + 1] - bounds[count] <= kSubrowLength;) ++count;
  return count;
}

}  // namespace

RowFolder::RowFolder(const Rows& rows, int64_t columns, const Problem& problem,
                     const BlockLoops& loops, int max_entries, Fold fold)
    : rows_(rows),
      columns_(columns),
      problem_(problem),
      loops_(loops),
      max_entries_(max_entries),
      fold_(std::move(fold)) {
  if (!rows.has_long_rows) return;
  nodes_.resize(
      static_cast<std::size_t>(node_count(rows.entries()) * columns * problem.op.state_bytes));
}

void RowFolder::walk(const Cut& start, const Cut& end,
                     const std::function<void(const RowBlock&)>& visit) const {
  const int64_t* offsets = rows_.offsets;
  RowBlock block;
  block.bounds[0] = 0;
  int64_t row = start.row;
  for (int64_t entry = start.entry; row < end.row || entry < end.entry; entry += block.entries()) {
    block.first_row = row;
    block.first_entry = entry;
    block.behind = entry - offsets[row];
    block.is_subrow = offsets[row + 1] - offsets[row] > kSubrowLength;
    if (block.is_subrow) {
      block.rows = 1;
      block.bounds[1] = static_cast<int>(min<int64_t>(kSubrowLength, offsets[row + 1] - entry));
      if (entry + block.entries() == offsets[row + 1]) ++row;
    } else {
      block.rows = list_short_rows(offsets + row, min<int64_t>(end.row - row, kBlock), max_entries_,
                                   rows_.has_long_rows, block.bounds);
      row += block.rows;
    }
    visit(block);
  }
}

void RowFolder::for_each_block(const Visit& visit) const {
  for_each_task(rows_, columns_,
                [&](const Cut& start, const Cut& end, int64_t first, int64_t last) {
                  const auto visit_columns = [&](const RowBlock& block) {
                    for (int64_t column = first; column < last; ++column) visit(block, column);
                  };
                  // A copy would allocate, and a task must not throw.
                  walk(start, end, std::cref(visit_columns));
                });
}

void RowFolder::fold(const Store& store) { fold_blocks(&store); }

void RowFolder::fold_blocks(const Store* store) {
  if (store == nullptr && !rows_.has_long_rows) return;
  for_each_block([&](const RowBlock& block, int64_t column) {
    if (store == nullptr && !block.is_subrow) return;
    if (block.is_subrow) {
      return fold_(block, column, node(block.first_row, block.behind / kSubrowLength, column));
    }
    BlockStates totals(problem_);
    fold_(block, column, totals[0]);
    (*store)(block.first_row, block.rows, column, totals[0]);
  });
  link_nodes(store);
}

void RowFolder::fold_strips(const FoldStrip& fold, const Store& store, int widest) {
  for_each_task(
      rows_, columns_,
      [&](const Cut& start, const Cut& end, int64_t first, int64_t last) {
        const auto visit = [&](const RowBlock& block) {
          fold(block, first, last,
               block.is_subrow ? node(block.first_row, block.behind / kSubrowLength, first)
                               : nullptr);
        };
        walk(start, end, std::cref(visit));
      },
      widest);
  link_nodes(&store);
}

// The task in which a long row ends turns its subrows' totals into nodes.
void RowFolder::link_nodes(const Store* store) {
  if (!rows_.has_long_rows) return;
  for_each_task(
      rows_, columns_, [&](const Cut& start, const Cut& end, int64_t first, int64_t last) {
        BlockStates total(problem_);
        for (int64_t row = start.row; row < end.row; ++row) {
          const int64_t length = rows_.offsets[row + 1] - rows_.offsets[row];
          for (int64_t column = first; length > kSubrowLength && column < last; ++column) {
            for (int64_t subrow = 1; subrow * kSubrowLength < length; subrow += 2) {
              for (int64_t width = 1; (subrow & width) != 0; width *= 2) {
                loops_.take_in(problem_, node(row, subrow - width, column),
                               node(row, subrow, column), 1);
              }
            }
            if (store == nullptr) continue;
            fold_subtrees(row, length, column, total[0]);
            (*store)(row, 1, column, total[0]);
          }
        }
      });
}

void RowFolder::fold_subtrees(int64_t row, int64_t entries, int64_t column, void* total) {
  bool is_empty = true;
  for_each_subtree(row, entries, column, [&](const char* subtree) {
    if (is_empty) {
      std::memcpy(total, subtree, static_cast<std::size_t>(problem_.op.state_bytes));
    } else {
      loops_.take_in(problem_, subtree, total, 1);
    }
    is_empty = false;
  });
}

char* RowFolder::node(int64_t row, int64_t subrow, int64_t column) {
  const int64_t place = (first_node(rows_.offsets[row]) + subrow) * columns_ + column;
  return nodes_.data() + place * problem_.op.state_bytes;
}

}  // namespace monofold::detail::cpu
