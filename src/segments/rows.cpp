#include "segments/rows.hpp"

#include <monofold/error.hpp>

#include "core/message.hpp"

namespace monofold::detail {

void check_row_limit(int64_t entries, int64_t rows) {
  if (entries > kMaxEntries - rows) {
    throw ValueError(join(entries, " elements in ", rows,
                          " segments or rows are too many: together they may be at most 2^38"));
  }
}

Rows plan_rows(const Target& target, Storage& storage, const RowSource& source, Findings* findings,
               bool mirrored) {
  Rows rows{source.offsets.size() - 1, source.entries};
  check_row_limit(rows.entries, rows.count);
  const Offsets offsets{integers_of(source.offsets), rows.count, rows.entries, mirrored};
  const int64_t least = source.may_end_early ? 0 : rows.entries;
  const int64_t most = source.entries_are_given ? rows.entries : highest<int64_t>();

  if (target.queue() == nullptr) {
    const OutputView copy = storage.vector(target, DType::int64, rows.count + 1);
    for_each(target, rows.count + 1,
             CopyOffsets{offsets, least, most, integers_of(copy), findings});
    rows.on_cpu = {static_cast<const int64_t*>(copy.data()), rows.count, true};
    return rows;
  }

  // One allocation holds the cuts, and then the offsets.
  const Partitions partitions{rows.count, rows.entries, kSubrowLength};
  const int64_t cut_count = partitions.count() + 1;
  const int64_t padded = round_up(rows.count + 1, kVectorBytes / 2);
  const int64_t bytes = cut_count * int64_t{sizeof(Cut)} + 2 * padded;
  auto* cuts = static_cast<Cut*>(storage.vector(target, DType::uint8, bytes).data());
  auto* low_offsets = reinterpret_cast<uint16_t*>(cuts + cut_count);
  const CopyOffsets copy{offsets,  least,
                         most,     integers_of(view(low_offsets, {padded})),
                         findings, static_cast<int>(padded - rows.count - 1)};
  if (source.is_validated) {
    for_each(target, max(rows.count + 1, cut_count), CopyAndCut{copy, partitions, cuts, cut_count});
  } else {
    for_each(target, rows.count + 1, copy);
    for_each(target, cut_count, FindCuts{offsets, partitions, cuts, findings});
  }
  rows.on_gpu = {cuts,       low_offsets,  static_cast<int>(partitions.count()),
                 rows.count, rows.entries, rows.entries > kSubrowLength,
                 false};
  return rows;
}

void report_bad_offset(const Target& target, const Findings& findings, std::string_view name,
                       const RowSource& source, std::string_view total) {
  if (findings.bad_offset == 0) return;
  const auto position = static_cast<int64_t>(~findings.bad_offset);
  const int64_t offset = read_integer(target, source.offsets, position);
  const std::string fact = join(name, "[", position, "] is ", offset);
  if (position == 0 && offset != 0) throw ValueError(join(fact, ", but must be 0"));
  const int64_t previous = position > 0 ? read_integer(target, source.offsets, position - 1) : 0;
  if (offset >= previous) throw ValueError(join(fact, ", but ", total));
  throw ValueError(join(fact, ", which is less than the ", previous, " before it"));
}

}  // namespace monofold::detail
