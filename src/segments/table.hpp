// What a Segments holds.
#pragma once

#include <monofold/segments.hpp>

#include "segments/rows.hpp"

namespace monofold::detail {

struct SegmentTable {
  explicit SegmentTable(const Target& target) : storage(target) {}

  static const SegmentTable& of(const Segments& segments) { return *segments.table_; }

  Storage storage;
  int64_t count = 0;
  // Where each entry is in the arrays, for segments that were given by ids.
  std::optional<InputView> order;
  // A copy, kept only if the size is unknown, and each call has to plan. Then there are no rows.
  std::optional<InputView> unplanned_offsets;
  Rows rows;
  Rows mirrored_rows;
};

}  // namespace monofold::detail
