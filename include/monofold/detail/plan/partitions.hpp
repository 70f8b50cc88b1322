// Cuts a sequence of rows of any lengths into partitions of about equal work, on either device.
// Rows are a sparse matrix's, or segments.
//
// Partition p starts where the work done reaches p * stride, moved back to the nearest place that
// is a whole number of subrows into a row. So a row of at most one subrow is never cut, a partition
// has fewer than stride + kSubrowLength entries, and each subrow of a longer row is a subtree of
// that row.
#pragma once

#include <monofold/core/integers.hpp>

namespace monofold::detail {

inline constexpr int kSubrowLength = 256;

struct alignas(32) Cut {
  int64_t row;    // the first row that does not end before the cut
  int64_t entry;  // the first entry after the cut
  int64_t row_start;
  int64_t row_end;
};

// The rows may leave out some entries at either end.
struct Partitions {
  int64_t rows;
  int64_t entries;
  int64_t stride;
  // A row counts as this many quarters of an entry of work, since a partition of nothing but empty
  // rows would be slow. Where they are long enough, rows make up a sixteenth of the work.
  int64_t row_weight = clamp<int64_t>(entries / max<int64_t>(rows, 1) / 4, 1, 4);

  MONOFOLD_INLINE int64_t count() const { return work_before(rows, entries) / stride + 1; }

  // The start of a partition, from 0 to count() inclusive.
  template <class Offsets>
  MONOFOLD_INLINE Cut cut(const Offsets& offsets, int64_t partition) const {
    const int64_t work = partition * stride;
    int64_t row = 0;
    for (int64_t last = partition == 0 ? 0 : rows; row < last;) {
      const int64_t middle = last - (last - row) / 2;
      if (work_before(middle, offsets[middle]) <= work) {
        row = middle;
      } else {
        last = middle - 1;
      }
    }
    const int64_t start = offsets[row];
    if (row == rows) return {rows, start, start, start};
    const int64_t end = offsets[row + 1];
    const int64_t place = max<int64_t>(min(work - work_before(row, start), end - start - 1), 0);
    return {row, start + place / kSubrowLength * kSubrowLength, start, end};
  }

 private:
  MONOFOLD_INLINE int64_t work_before(int64_t row, int64_t entry) const {
    return entry + row * row_weight / 4;
  }
};

// A row of more than one subrow is long. It has a node for each subrow, in places that no other row
// uses. Node g is the total of the largest subtree that ends with subrow g, as in a Fenwick tree.
template <class Position>
MONOFOLD_INLINE constexpr Position first_node(Position row_start) {
  return (row_start >> floor_log2(kSubrowLength)) * 2;
}

MONOFOLD_INLINE constexpr int64_t node_count(int64_t entries) { return first_node(entries) + 1; }

// Calls visit(node, height) for the subtrees that make up a row's first subrows, the lowest first.
template <class Count, class Visit>
MONOFOLD_INLINE void for_each_node_before(Count subrow, const Visit& visit) {
  MONOFOLD_NO_UNROLL
  for (; subrow != 0; subrow &= subrow - 1) visit(subrow - 1, count_trailing_ones(subrow - 1));
}

}  // namespace monofold::detail
