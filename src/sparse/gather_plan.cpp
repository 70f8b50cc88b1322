#include "sparse/gather_plan.hpp"

#include "segments/sort.hpp"

namespace monofold::detail {
namespace {

template <class T>
T* new_array(const Target& target, Storage& storage, int64_t count) {
  return static_cast<T*>(storage.vector(target, dtype_of<T>, count).data());
}

int panel_width(const gpu::Queue& queue, DType dtype) {
  constexpr int kStaticBytes = 4096;
  const int bytes = min(tuning().spmv_panel_bytes, queue.facts().block_shared_bytes - kStaticBytes);
  return min(bytes / kGpuLineBytes * kGpuLineBytes / size_of(dtype), 1 << 16);
}

}  // namespace

std::optional<gpu::StagedIndices> plan_gather(const Target& target, Storage& storage,
                                              const Rows& rows, const InputView& indices,
                                              int64_t columns, DType dtype,
                                              const Findings& findings) {
  const gpu::Queue& queue = *target.queue();
  const RaggedPlan product = gpu::plan_usual_product(queue, rows.on_gpu, dtype);
  const int64_t tiles = product.launch.blocks;
  const int span = product.tiling.span;
  const int width = panel_width(queue, dtype);
  const int64_t panels = ceil_div(columns, width);
  const bool is_scattered = 100 * static_cast<int64_t>(findings.scattered_tiles) >=
                            tuning().spmv_scattered_percent * ceil_div(tiles, kSampledTiles);
  const bool has_long_runs = panels * tiles * tuning().spmv_least_run <= rows.entries;
  // Wider elements make the runs so short that one pass is faster.
  if (!is_scattered || !has_long_runs || rows.entries < max(tuning().spmv_staged_entries, 1) ||
      rows.entries > highest<int32_t>() || panels > kMostPanels || dtype < DType::float16 ||
      size_of(dtype) > 4) {
    return {};
  }

  const int groups = (span + 1) * kSubrowLength / kSlotGroup;
  const GatherPlan plan{static_cast<int>(panels),
                        width,
                        groups,
                        new_array<uint32_t>(target, storage, panels + 1),
                        new_array<uint16_t>(target, storage, rows.entries),
                        new_array<uint16_t>(target, storage, rows.entries),
                        new_array<uint16_t>(target, storage, tiles * groups),
                        new_array<uint32_t>(target, storage, tiles * panels)};
  Storage working(target);
  const auto* given = static_cast<const uint32_t*>(indices.data());
  auto* keys = new_array<uint16_t>(target, working, rows.entries);
  for_each(target, rows.entries, FindPanels{given, static_cast<uint32_t>(width), keys});
  const OutputView starts = view(plan.panel_starts, {panels + 1});
  const InputView entries = sort_by_keys(target, working, {view(keys, {rows.entries}), {panels}},
                                         nullptr, Storage::Life::lasting, &starts);
  const GatherPlanning planning{plan,
                                given,
                                static_cast<const uint32_t*>(entries.data()),
                                rows.on_gpu.cuts,
                                rows.on_gpu.partitions,
                                span,
                                new_array<uint32_t>(target, working, (tiles + 1) * panels),
                                new_array<uint16_t>(target, working, tiles * panels)};
  for_each(target, rows.entries, ListColumns{planning});
  for_each(target, (tiles + 1) * panels, FindRuns{planning});
  for_each(target, tiles, NumberRuns{planning});
  for_each(target, tiles * panels * ListPlaces::kShares, ListPlaces{planning});
  return gpu::StagedIndices{plan, span, size_of(dtype)};
}

}  // namespace monofold::detail
