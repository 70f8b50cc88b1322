#include "watched_positions.hpp"

#include <monofold/error.hpp>

namespace monofold::python {

using detail::Integers;
using detail::integers_of;

bool Given::is_in_place() const {
  try {
    return !library->has_moved("positions", array);
  } catch (const ValueError&) {
    return false;  // It has shrunk, which a plan with its own copy need not mind.
  }
}

WatchedPositions::WatchedPositions(const detail::SparsePattern& pattern, const Given& indices,
                                   Given indptr)
    : entries_(pattern.rows.entries), indptr_(std::move(indptr)) {
  const Integers columns = integers_of(pattern.indices.array);
  const int64_t* offsets = pattern.rows.on_cpu.offsets;
  for (int64_t row = 0; row < pattern.rows.count; ++row) {
    bool is_sorted = true;
    for (int64_t i = offsets[row] + 1; i < offsets[row + 1]; ++i) {
      is_sorted &= columns[i - 1] <= columns[i];
    }
    if (is_sorted) continue;
    indices_ = indices;
    row_start_ = offsets[row];
    for (int64_t i = row_start_; i < offsets[row + 1]; ++i) sorted_row_.push_back(columns[i]);
    std::ranges::sort(sorted_row_);
    return;
  }
}

bool WatchedPositions::is_rearranged() const {
  if (!indptr_.is_in_place()) return false;
  // Where no entry is left, all were zeros and none has moved.
  const int64_t entries = integers_of(indptr_.array.view)[indptr_.array.view.size() - 1];
  if (entries > 0 && entries < entries_) return true;
  if (!indices_ || !indices_->is_in_place()) return false;
  const Integers columns = integers_of(indices_->array.view);
  int64_t at = row_start_;
  return std::ranges::all_of(sorted_row_, [&](int64_t column) { return columns[at++] == column; });
}

}  // namespace monofold::python
