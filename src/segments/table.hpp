// What a Segments holds.
#pragma once

#include <monofold/segments.hpp>

#include "segments/rows.hpp"

namespace monofold::detail {

struct SegmentTable {
  explicit SegmentTable(const Target& target, Storage::Life life = Storage::Life::lasting)
      : storage(target, life) {}

  static const SegmentTable& of(const Segments& segments) { return *segments.table_; }

  PlannedOffsets offsets() const;
  // On the device, how many entries are in some segment. The dropped ones follow them.
  const int64_t* kept() const;

  Storage storage;
  int64_t count = 0;
  // Where each entry is in the arrays, for segments that were given by ids.
  std::optional<InputView> order;
  // Whether some ids may have been dropped.
  bool drops = false;
  // A copy, kept only if the size is unknown, and each call has to plan. Then there are no rows.
  std::optional<InputView> unplanned_offsets;
  Rows rows;
  Rows mirrored_rows;
};

void check_integer_type(std::string_view name, const InputView& array);

IdRange range_of_ids(const InputView& ids, int64_t count, std::optional<int64_t> ignore);

// Fills a new table, whose ids and count have been checked as arguments. Returns the `items` in the
// order of the entries, or with none their positions. Only a table that `lasts` takes scans.
InputView plan_ids(const Target& target, SegmentTable& table, const InputView& ids,
                   const IdRange& range, bool validates, bool lasts, const InputView* items);

}  // namespace monofold::detail
