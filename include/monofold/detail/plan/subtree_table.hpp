// A range of a sequence is summed up by the totals of the largest whole subtrees in it. There are
// at most two of each height: a right child near its start, and a left child near its end.
#pragma once

#include <monofold/core/integers.hpp>

namespace monofold::detail {

// The totals of a batch of sequences. Each height has a state for each sequence.
struct SubtreeTable {
  char* lefts;
  char* rights;
  int64_t sequences;

  // Of the subtree that holds this position.
  MONOFOLD_INLINE char* total(int height, int64_t position, int64_t sequence, int bytes) const {
    return ((position >> height & 1) != 0 ? rights : lefts) +
           (height * sequences + sequence) * bytes;
  }
};

// A bit for the height of each left child, and of each right one.
struct Heights {
  uint64_t lefts;
  uint64_t rights;
};

// How a range's summary takes in that of the range after it.
struct Join {
  int64_t boundary;
  // One subtree grows across the boundary, from the lowest height to the top. Both are 0 if none.
  int lowest;
  int top;
  Heights later;
};

}  // namespace monofold::detail
