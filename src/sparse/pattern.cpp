#include "sparse/pattern.hpp"

#include "core/message.hpp"
#include "sparse/gather_plan.hpp"

namespace monofold::detail {

SparsePattern::SparsePattern(const Target& target, Held given_indices, Held given_offsets,
                             int64_t column_count, const PatternOptions& options)
    : indices(std::move(given_indices)),
      offsets(std::move(given_offsets)),
      columns(column_count),
      storage_(target) {
  const Inspection inspection(target);
  const InputView given = indices.array;
  const RowSource source{offsets.array, given.size(), options.validates};
  rows = plan_rows(target, storage_, source, inspection.findings());
  if (!indices.storage) {
    const DType dtype = size_of(given.dtype()) == 8 ? position_type(columns) : given.dtype();
    indices.array = copy_vector(target, storage_, given, dtype);
    offsets.array =
        target.queue() == nullptr
            ? InputView(view(rows.on_cpu.offsets, {rows.count + 1}))
            : copy_vector(target, storage_, source.offsets, position_type(rows.entries));
  }
  // Narrowing checks them too, but a copy may have lost the high bits of a bad one.
  if (target.queue() == nullptr || (options.validates && indices.array.dtype() != given.dtype())) {
    for_each(target, rows.entries,
             CheckIndices{integers_of(given), {columns}, inspection.findings()});
  }
  if (target.queue() != nullptr) narrow_on_gpu(target, options.value_type, inspection.findings());
  if (!options.validates) {
    storage_.mark_filled(target);
    return;
  }

  const Findings findings = inspection.read();
  report_bad_offset(target, findings, "indptr", source,
                    join("data has ", rows.entries, " entries"));
  report_bad_index(target, findings, "indices", given,
                   join("the matrix has ", columns, " ", options.minor_axis));
  rows.learn(findings);
  // With few narrow tiles, the memory buys little.
  if (static_cast<int64_t>(findings.narrow_tiles) * narrow.span * 4 < rows.on_gpu.partitions) {
    narrow = {};
    narrow_storage_.reset();
  }
  if (target.queue() == nullptr || size_of(indices.array.dtype()) > 4) return;
  try {
    staged = plan_gather(target, staged_storage_.emplace(target), rows, indices.array, columns,
                         options.value_type, findings);
  } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): one pass needs no more memory
  }
  staged ? target.queue()->wait() : staged_storage_.reset();
}

void SparsePattern::narrow_on_gpu(const Target& target, DType value_type, Findings* findings) {
  const RaggedPlan plan = gpu::plan_usual_product(*target.queue(), rows.on_gpu, value_type);
  // The distances come first, where whole cache lines of them start with whole lines of values.
  const int64_t words = ceil_div(rows.entries, sizeof(int64_t) / sizeof(uint16_t));
  void* memory = narrow_storage_.emplace(target)
                     .vector(target, DType::int64, words + plan.launch.blocks)
                     .data();
  narrow = {{static_cast<int64_t*>(memory) + words, static_cast<uint16_t*>(memory)},
            plan.tiling.span};
  gpu::narrow_indices(*target.queue(),
                      {plan.tiling, indices.array.data(), columns,
                       floor_log2(kSectorBytes / size_of(value_type)), narrow.columns, findings},
                      indices.array.dtype(), plan.launch.blocks);
}

std::shared_ptr<SparsePattern> SparsePattern::of_entries(const Target& target, const Keys& row,
                                                         const Keys& column,
                                                         const InputView* positions,
                                                         const PatternOptions& options) {
  const auto order_storage = std::make_shared<Storage>(target);
  const auto storage = std::make_shared<Storage>(target);
  const OutputView starts = vector_for_offsets(target, *storage, row);
  const InputView order =
      sort_by_keys(target, *order_storage, row, positions, options.working_life(), &starts);
  auto pattern = std::make_shared<SparsePattern>(
      target, Held{gather(target, *storage, column.array, order), storage}, Held{starts, storage},
      column.range.count, options);
  pattern->orders = {{order, order_storage}};
  return pattern;
}

std::shared_ptr<const SparsePattern> SparsePattern::transposed(
    const Target& target, std::string_view name, const PatternOptions& options) const {
  admit(target, name);
  check_row_limit(rows.entries, columns);
  if (const auto* known = transposed_.load()) return *known;
  if (target.queue() != nullptr && options.validates) {
    target.queue()->refuse_capture("transposing a matrix for the first time, which waits,");
  }

  // An entry's row is the number of later rows that start at or before it.
  Storage working(target, options.working_life());
  const OutputView rows_of_entries =
      working.vector(target, position_type(rows.count), rows.entries);
  Integers starts = integers_of(offsets.array);
  starts.data += starts.stride;
  for_each(
      target, rows.entries,
      CountKeysUnder{starts, rows.count - 1, rows.entries + 1, 1, integers_of(rows_of_entries)});

  const auto pattern = of_entries(target, {indices.array, {columns}},
                                  {rows_of_entries, {rows.count}}, nullptr, options);
  pattern->orders.insert(pattern->orders.begin(), orders.begin(), orders.end());
  const auto* made = new std::shared_ptr<const SparsePattern>(pattern);
  const std::shared_ptr<const SparsePattern>* first = nullptr;
  if (transposed_.compare_exchange_strong(first, made)) return pattern;
  delete made;
  return *first;
}

void SparsePattern::admit(const Target& target, std::string_view name) const {
  storage_.admit(target, name, "the matrix");
  if (narrow_storage_) narrow_storage_->admit(target, name, "the matrix");
  if (staged_storage_) staged_storage_->admit(target, name, "the matrix");
  indices.admit(target, name);
}

}  // namespace monofold::detail
