// Cuts a sequence of rows of any lengths into pieces of about equal work, on either device. Rows
// are a sparse matrix's, or segments.
//
// Piece p starts where the work done reaches p * stride, moved back to the nearest place that is a
// whole number of grains into a row. So a row of at most one grain is never cut, a piece has fewer
// than stride + kGrain entries, and each grain of a longer row is a subtree of that row.
#pragma once

#include <monofold/core/integers.hpp>

namespace monofold::detail {

inline constexpr int kGrain = 256;

struct alignas(32) Cut {
  int64_t row;    // the first row that does not end before the cut
  int64_t entry;  // the first entry after the cut
  int64_t row_start;
  int64_t row_end;
};

struct Pieces {
  int64_t rows;
  int64_t entries;
  int64_t stride;
  // Rows count as work too, in quarters of an entry. A piece of nothing but empty rows is slow, so
  // they weigh as much as keeps them to a sixteenth of the work.
  int64_t row_weight = clamp<int64_t>(entries / max<int64_t>(rows, 1) / 4, 1, 4);

  MONOFOLD_INLINE int64_t count() const { return work_before(rows, entries) / stride + 1; }

  // The start of a piece, from 0 to count() inclusive.
  template <class Offsets>
  MONOFOLD_INLINE Cut cut(const Offsets& offsets, int64_t piece) const {
    const int64_t work = piece * stride;
    int64_t row = 0;
    for (int64_t last = piece == 0 ? 0 : rows; row < last;) {
      const int64_t middle = last - (last - row) / 2;
      if (work_before(middle, offsets[middle]) <= work) {
        row = middle;
      } else {
        last = middle - 1;
      }
    }
    if (row == rows) return {rows, entries, entries, entries};
    const int64_t start = offsets[row];
    const int64_t end = offsets[row + 1];
    const int64_t place = min(work - work_before(row, start), max<int64_t>(end - start - 1, 0));
    return {row, start + place / kGrain * kGrain, start, end};
  }

 private:
  MONOFOLD_INLINE int64_t work_before(int64_t row, int64_t entry) const {
    return entry + row * row_weight / 4;
  }
};

// A row of more than one grain is long. It has a node for each grain, in places that no other row
// uses. Node g is the total of the largest subtree that ends with grain g, as in a Fenwick tree.
template <class Position>
MONOFOLD_INLINE constexpr Position first_node(Position row_start) {
  return (row_start >> floor_log2(kGrain)) * 2;
}

MONOFOLD_INLINE constexpr int64_t node_count(int64_t entries) { return first_node(entries) + 1; }

// Calls visit(node, height) for the subtrees that make up a row's first grains, the lowest first.
template <class Count, class Visit>
MONOFOLD_INLINE void for_each_node_before(Count grain, const Visit& visit) {
  MONOFOLD_NO_UNROLL
  for (; grain != 0; grain &= grain - 1) visit(grain - 1, count_trailing_ones(grain - 1));
}

}  // namespace monofold::detail
