#include "segments/table.hpp"

#include <monofold/error.hpp>

#include "core/checks.hpp"
#include "core/message.hpp"
#include "segments/sort.hpp"

namespace monofold {
namespace detail {
namespace {

class TableBuilder {
 public:
  TableBuilder(const Device& device, const SegmentOptions& options)
      : target(device),
        validates(options.validate || target.queue() == nullptr),
        size(options.size) {
    if (validates && target.queue() != nullptr) {
      target.queue()->refuse_capture(
          "building Segments with validate, which waits for the checks,");
    }
    if (size && *size < 0) throw ValueError(join("size is ", *size, ", which is negative"));
  }

  void check_integers(std::string_view name, const InputView& array) const {
    check_integer_type(name, array);
    check_vector(target, name, array);
  }

  Storage::Life working_life() const { return Storage::for_working(validates); }

  bool can_plan() const { return validates || size; }

  std::shared_ptr<const SegmentTable> finish(const InputView& offsets) const {
    table->count = offsets.size() - 1;
    if (!can_plan()) {
      table->unplanned_offsets = copy_vector(target, table->storage, offsets, offsets.dtype());
      table->storage.mark_filled(target);
      return table;
    }
    const int64_t entries = size ? *size : read_integer(target, offsets, table->count);
    if (!size && entries > kMaxEntries) {
      throw ValueError(
          join("offsets[", table->count, "] is ", entries, ", but may be at most 2^38"));
    }
    const RowSource source{offsets, max<int64_t>(entries, 0), validates, size.has_value()};
    const Inspection inspection(target);
    table->rows = plan_rows(target, table->storage, source, inspection.findings());
    if (target.queue() != nullptr) {
      table->mirrored_rows = plan_rows(target, table->storage, source, inspection.findings(), true);
    }
    if (validates) {
      const Findings findings = inspection.read();
      report_bad_offset(target, findings, "offsets", source,
                        join("there are ", entries, " values"));
      table->rows.learn(findings);
      table->mirrored_rows.learn(findings);
    } else {
      table->storage.mark_filled(target);
    }
    return table;
  }

  const Target target;
  // On the CPU checking waits for nothing, so it is never left out.
  const bool validates;
  const std::optional<int64_t> size;
  const std::shared_ptr<SegmentTable> table = std::make_shared<SegmentTable>(target);
};

}  // namespace

PlannedOffsets SegmentTable::offsets() const {
  if (unplanned_offsets) return {integers_of(*unplanned_offsets), nullptr, nullptr, 0};
  if (rows.on_cpu.offsets != nullptr)
    return {integers_of(view(rows.on_cpu.offsets, {count + 1})), nullptr, nullptr, 0};
  return {{}, rows.on_gpu.cuts, rows.on_gpu.low_offsets, rows.on_gpu.partitions};
}

const int64_t* SegmentTable::kept() const {
  if (rows.on_cpu.offsets != nullptr) return rows.on_cpu.offsets + count;
  return &rows.on_gpu.cuts[rows.on_gpu.partitions].entry;
}

void check_integer_type(std::string_view name, const InputView& array) {
  if (array.dtype() == DType::boolean || array.dtype() > DType::uint64) {
    throw TypeError(join(name, " has dtype ", array.dtype(), ", but must have an integer type"));
  }
}

IdRange range_of_ids(const InputView& ids, int64_t count, std::optional<int64_t> ignore) {
  // Such ids only look negative.
  if (!ignore || (*ignore < 0 && ids.dtype() == DType::uint64)) return {count};
  return {count, *ignore, true};
}

InputView plan_ids(const Target& target, SegmentTable& table, const InputView& ids,
                   const IdRange& range, bool validates, bool lasts, const InputView* items) {
  table.count = range.count;
  table.drops = range.ignores || !validates;
  const Storage::Life life = Storage::for_working(validates && lasts);
  const Inspection inspection(target);
  Storage working(target, life);
  const Keys keys{ids, range, table.drops || range.count == 0,
                  validates ? inspection.findings() : nullptr};
  const OutputView offsets = vector_for_offsets(target, working, keys);
  InputView sorted = sort_by_keys(target, table.storage, keys, items, life, &offsets);

  const RowSource source{offsets, ids.size(), true, true, true};
  table.rows = plan_rows(target, table.storage, source, inspection.findings());
  if (lasts && target.queue() != nullptr)
    table.mirrored_rows = plan_rows(target, table.storage, source, inspection.findings(), true);
  if (!validates && target.queue() != nullptr) {
    table.storage.mark_filled(target);
    return sorted;
  }
  const Findings findings = inspection.read();
  report_bad_index(target, findings, "ids", ids, join("there are ", range.count, " segments"));
  table.rows.learn(findings);
  table.mirrored_rows.learn(findings);
  return sorted;
}

}  // namespace detail

Segments Segments::from_offsets(const Device& device, const InputView& offsets,
                                const SegmentOptions& options) {
  const detail::TableBuilder builder(device, options);
  if (options.ignore) throw ValueError("ignore is given, but is only for ids");
  check_positions(builder.target, "offsets", offsets);
  if (offsets.size() == 0) throw ValueError("offsets is empty, but must start with a 0");
  return Segments(builder.finish(offsets));
}

Segments Segments::from_lengths(const Device& device, const InputView& lengths,
                                const SegmentOptions& options) {
  using namespace detail;
  const TableBuilder builder(device, options);
  const Target& target = builder.target;
  if (options.ignore) throw ValueError("ignore is given, but is only for ids");
  builder.check_integers("lengths", lengths);
  check_row_limit(0, lengths.size());
  if (builder.validates) {
    check_indices(target, "lengths", lengths, {kMaxEntries + 1}, "must be from 0 to 2^38");
  }
  Storage working(target, builder.working_life());
  const OutputView offsets = working.vector(target, DType::int64, lengths.size() + 1);
  cumsum(device, lengths, offsets, {.include_initial = true});
  if (builder.validates && options.size) {
    if (const int64_t total = read_integer(target, offsets, lengths.size());
        total != *options.size) {
      throw ValueError(
          join("lengths add up to ", total, ", but there are ", *options.size, " values"));
    }
  }
  return Segments(builder.finish(offsets));
}

Segments Segments::from_ids(const Device& device, const InputView& ids, int64_t num_segments,
                            const SegmentOptions& options) {
  using namespace detail;
  const TableBuilder builder(device, options);
  const Target& target = builder.target;
  builder.check_integers("ids", ids);
  if (num_segments < 0 || num_segments > kMaxEntries) {
    throw ValueError(join("num_segments is ", num_segments, ", but must be from 0 to 2^38"));
  }
  check_row_limit(ids.size(), num_segments);
  if (options.size && *options.size != ids.size()) {
    throw ValueError(join("size is ", *options.size, ", but there are ", ids.size(), " ids"));
  }
  builder.table->order =
      plan_ids(target, *builder.table, ids, range_of_ids(ids, num_segments, options.ignore),
               builder.validates, true, nullptr);
  return Segments(builder.table);
}

void Segments::lengths(const Device& device, const OutputView& out) const {
  using namespace detail;
  const Target target(device);
  table_->storage.admit(target, "out", "segments");
  check_index_dtype("out", out);
  check_indices_fit("out", out, size().value_or(kMaxEntries) + 1);
  check_shape("out", out, {table_->count});
  check_distinct_elements("out", out);
  check_vector(target, "out", out);
  for_each(target, table_->count, ListOffsets{table_->offsets(), true, integers_of(out)});
}

int64_t Segments::num_segments() const { return table_->count; }

std::optional<int64_t> Segments::size() const {
  return table_->unplanned_offsets ? std::nullopt : std::optional(table_->rows.entries);
}

}  // namespace monofold
