// The kernels that nvcc compiles for an operator: all that a plan can choose for one that says it
// is precompiled.
#pragma once

#include <monofold/detail/nvcc/load.cuh>
#include <monofold/detail/reduce/columns.cuh>
#include <monofold/detail/reduce/precompiled_plan.hpp>
#include <monofold/detail/reduce/rows.cuh>
#include <monofold/detail/reduce/tiles.cuh>
#include <monofold/detail/scan/rows.cuh>
#include <monofold/detail/scan/tiles.cuh>
#include <monofold/detail/scan/tiles_plan.hpp>
#include <monofold/detail/segments/columns.cuh>
#include <monofold/detail/segments/plan.hpp>
#include <monofold/detail/segments/tiles.cuh>
#include <monofold/detail/summary/summary.cuh>

#include <vector>

namespace monofold::detail::cuda {

// With `InChunks`, they are the forms that keep a summary.
template <class Op, class Inputs, class Outputs, bool InChunks>
class KernelList;

// For arrays of these element types.
template <class Op, class... Inputs, class... Outputs, bool InChunks>
class KernelList<Op, Tuple<Inputs...>, Tuple<Outputs...>, InChunks> {
 public:
  explicit KernelList(std::vector<PrecompiledKernel>& kernels) : kernels_(kernels) {}

  void add_reductions() {
    if constexpr (precompiled::fills_vectors(kInputBytes, std::min({int{sizeof(Inputs)}...}))) {
      add_rows<Access::aligned>();
      add_rows<Access::shifted>();
    }
    add_rows<Access::nested>();
    add_columns<Access::strided, widest_columns(kFactsOf<Op>, kLargestSize)>();
    add_columns<Access::strided, 1>();
    if constexpr (!InChunks) add_columns<Access::nested, 1>();
    if constexpr (((sizeof(Inputs) == kLargestSize) && ...)) {
      add_tiles(std::make_index_sequence<std::size(precompiled::kTileKinds)>{});
    }
  }

  template <bool Exclusive>
  void add_scans() {
    constexpr ScanRowsShape kRows = scan_rows_shape(
        kFactsOf<Op>, sizeof...(Inputs), max(kInputBytes, kOutputBytes), InChunks, Tuning{});
    add<ScanRows, Access::strided, kRows.warps, kRows.run, kRows.runs, InChunks, Exclusive,
        kRows.resident_blocks>("scan/rows");
    constexpr int kAllOperands = (1 << (sizeof...(Inputs) + sizeof...(Outputs))) - 1;
    constexpr int kRun = scan_tile_run(Tuning{}.scan_tile_run_bytes,
                                       (register_bytes(sizeof(Inputs)) + ...), kStateBytes);
    add_scan_tiles<ScanScope::block, kRun, kAllOperands, Exclusive>();
    add_scan_tiles<ScanScope::block, min(kRun, kPrecompiledShortRun), kAllOperands, Exclusive>();
    add_scan_tiles<ScanScope::block, kRun, 0, Exclusive>();
    add_scan_tiles<ScanScope::grid, kRun, kAllOperands, Exclusive>();
    add_scan_tiles<ScanScope::grid, kRun, 0, Exclusive>();
  }

  template <Task What>
  void add_segments() {
    if constexpr (What != Task::longer_scan)
      add_segment_tiles<Access::shifted, EntryOrder::forward, What>();
    add_segment_tiles<Access::strided, EntryOrder::any, What>();
    add<SegmentColumns, Access::strided, EntryOrder::any, What, 1, kRaggedRun, 1>(
        "segments/columns");
  }

  void add_summaries() {
    add<Summarize, Access::strided, SummaryStep::extend>("summary/summary");
    add<Summarize, Access::strided, SummaryStep::finish>("summary/summary");
  }

 private:
  static constexpr int kStateBytes = sizeof(typename Op::State);
  static constexpr int kInputBytes = (sizeof(Inputs) + ...);
  static constexpr int kOutputBytes = (sizeof(Outputs) + ...);
  static constexpr int kLargestSize = std::max({int{sizeof(Inputs)}...});

  template <template <class, auto...> class Family, Access Pattern, auto... Arguments>
  void add(const char* family) {
    add_for<false, Family, Pattern, Arguments...>(family);
  }

  template <bool FoldsTiles, template <class, auto...> class Family, Access Pattern,
            auto... Arguments>
  void add_for(const char* family) {
    using Whole = Job<Op, Tuple<Read<Inputs, Inputs, Pattern>...>, Tuple<Outputs...>>;
    using Own = If<FoldsTiles, TileJob<Whole>, Whole>;
    kernels_.push_back({family,
                        {FoldsTiles, static_cast<int>(Read<Inputs, Inputs, Pattern>::kAccess)...,
                         static_cast<int>(Arguments)...},
                        &load_kernel<Family<Own, Arguments...>>});
  }

  template <Access Pattern, RowOf What = RowOf::elements,
            int Run = precompiled::row_run(kInputBytes, Pattern)>
  void add_rows() {
    add_for<InChunks, ReduceRows, Pattern, What, RowScope::grid, kWarpSize, Run, 1, false>(
        "reduce/rows");
    add_for<InChunks, ReduceRows, Pattern, What, RowScope::lanes, kWarpSize, Run, 1, false>(
        "reduce/rows");
    if constexpr (What == RowOf::elements && Pattern != Access::nested) {
      add_for<InChunks, ReduceRows, Pattern, What, RowScope::lanes, precompiled::kFewLanes, Run, 1,
              false>("reduce/rows");
    }
  }

  template <Access Pattern, int Width>
  void add_columns() {
    constexpr int kRun =
        column_run(Width * kInputBytes, Pattern == Access::nested, precompiled::kTuning);
    add_for<InChunks, ReduceColumns, Pattern, Width, kRun, true>("reduce/columns");
  }

  template <std::size_t... Kind>
  void add_tiles(std::index_sequence<Kind...> /*kinds*/) {
    constexpr int kRun = tile_run(kInputBytes, kLargestSize, precompiled::kTuning);
    (add_for<InChunks, ReduceTiles, Access::aligned, precompiled::kTileKinds[Kind].line, kRun, 0,
             precompiled::kTileKinds[Kind].scope>("reduce/tiles"),
     ...);
    add_rows<Access::aligned, RowOf::totals, stored_states_run(kStateBytes)>();
  }

  template <ScanScope Who, int Run, int Staged, bool Exclusive>
  void add_scan_tiles() {
    add<ScanTiles, Access::strided, Who, Run, 1, 1, Staged, 0,
        Staged != 0 ? Staging::swizzled : Staging::span, Staged == 0, Exclusive, InChunks>(
        "scan/tiles");
  }

  template <Access Pattern, EntryOrder How, Task What>
  void add_segment_tiles() {
    constexpr RaggedShape kShape = segment_shape(kFactsOf<Op>, kOutputBytes, What, Tuning{});
    add<SegmentTiles, Pattern, How, What, kShape.writes_directly, kShape.threads, kShape.items,
        kShape.resident_blocks>("segments/tiles");
  }

  std::vector<PrecompiledKernel>& kernels_;
};

}  // namespace monofold::detail::cuda
