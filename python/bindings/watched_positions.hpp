// SciPy sorts, merges and prunes a matrix's arrays in place, even in calls that seem only to read,
// as `spsolve` does. The values then no longer match the plan's copy of their positions. Two looks
// at the caller's arrays show it.
#pragma once

#include "library.hpp"
#include "sparse/pattern.hpp"

namespace monofold::python {

// A caller's array on the CPU. Any library's may share its memory with a matrix of SciPy's.
struct Given {
  Array array;
  const Library* library;

  // If not, the memory that was read may be freed, and SciPy no longer shares the array's.
  bool is_in_place() const;
};

class WatchedPositions {
 public:
  // The pattern is on the CPU, and was made from these.
  WatchedPositions(const detail::SparsePattern& pattern, const Given& indices, Given indptr);

  bool is_rearranged() const;

 private:
  int64_t entries_;
  Given indptr_;
  // Only if a row is out of order: where that starts, and what sorting would leave there.
  std::optional<Given> indices_;
  int64_t row_start_ = 0;
  std::vector<int64_t> sorted_row_;
};

}  // namespace monofold::python
