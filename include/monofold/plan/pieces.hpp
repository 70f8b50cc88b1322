// Cuts a sequence of rows of any lengths into pieces of about equal work, on either device.
//
// Piece p starts where the work done reaches p * stride, moved back to the nearest place that is a
// multiple of `grain` entries into a row. So a row of at most `grain` entries is never cut, a piece
// has at most stride + grain entries, and each grain of a cut row is a subtree of that row.
#pragma once

#include <monofold/core/integers.hpp>

namespace monofold::detail {

struct alignas(16) Cut {
  int64_t row;    // the first row that does not end before the cut
  int64_t entry;  // the first entry after the cut
};

struct Pieces {
  int64_t rows;
  int64_t entries;
  int64_t stride;
  int64_t grain;

  // Rows count too, or a piece could hold any number of empty ones.
  MONOFOLD_INLINE static int64_t work_before(int64_t row, int64_t entry) { return entry + row / 4; }

  MONOFOLD_INLINE int64_t count() const { return work_before(rows, entries) / stride + 1; }

  // The start of a piece, from 0 to count() inclusive.
  template <class Offset>
  MONOFOLD_INLINE Cut cut(const Offset* offsets, int64_t piece) const {
    if (piece == 0) return {0, 0};
    const int64_t work = piece * stride;
    int64_t row = 0;
    for (int64_t last = rows; row < last;) {
      const int64_t middle = last - (last - row) / 2;
      if (work_before(middle, offsets[middle]) <= work) {
        row = middle;
      } else {
        last = middle - 1;
      }
    }
    if (row == rows) return {rows, entries};
    const int64_t start = offsets[row];
    const int64_t last_place = max<int64_t>(offsets[row + 1] - start - 1, 0);
    return {row, start + min(work - work_before(row, start), last_place) / grain * grain};
  }

  // No two cut rows have the same home, since a piece ends inside at most one row.
  MONOFOLD_INLINE int64_t home(int64_t row, int64_t start) const {
    return work_before(row, start) / stride;
  }

  // A cut row keeps the totals of its grains in consecutive slots, which no other row uses.
  MONOFOLD_INLINE int64_t first_slot(int64_t row, int64_t start) const {
    return start / grain + home(row, start);
  }
  MONOFOLD_INLINE int64_t slot_count() const { return entries / grain + count() + 1; }
};

}  // namespace monofold::detail
