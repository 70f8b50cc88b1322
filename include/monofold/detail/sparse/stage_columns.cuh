// The first pass of a gather (see plan/gather_steps.hpp). Each block takes an equal share of the
// work, in which loading a panel counts as staging so many elements.
#pragma once

#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/sparse/layout.hpp>

namespace monofold::detail::cuda {

// T is unsigned.
template <class T>
struct StageColumns {
  using Arguments = StagingArguments;
  static constexpr int kMaxThreads = kStagingThreads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const GatherPlan& plan = call.plan;
    auto& starts = shared<Array<uint32_t, kMostPanels + 1>>();
    if (thread_index() <= plan.panels) starts[thread_index()] = plan.panel_starts[thread_index()];
    sync_block();
    const int64_t weight = plan.panel_width / 2;
    const int64_t share = ceil_div(starts[plan.panels] + plan.panels * weight, grid_size());
    for (int panel = 0; panel < plan.panels; ++panel) {
      const int64_t own = block_index() * share - (panel + 1) * weight;
      const int64_t first = max<int64_t>(own, starts[panel]);
      const int64_t end = min<int64_t>(own + share, starts[panel + 1]);
      if (first >= end) continue;
      load_panel(call, panel);
      sync_block();
      stage(call, first, end);
      sync_block();
    }
  }

 private:
  static constexpr int kWidth = kVectorBytes / sizeof(T);
  static constexpr int kUnroll = 8;

  MONOFOLD_DEVICE static T* held() { return reinterpret_cast<T*>(dynamic_shared()); }

  MONOFOLD_DEVICE static void load_panel(const Arguments& call, int panel) {
    const int64_t first = int64_t{panel} * call.plan.panel_width;
    const auto count = static_cast<int>(min<int64_t>(call.length - first, call.plan.panel_width));
    const char* x = call.x + first * call.stride;
    const int vectors = call.stride == sizeof(T) && misalignment(x) == 0 ? count / kWidth : 0;
    for (int i = thread_index(); i < vectors; i += kStagingThreads)
      start_copy(dynamic_shared() + i, reinterpret_cast<const Vector*>(x) + i);
    for (int i = vectors * kWidth + thread_index(); i < count; i += kStagingThreads)
      start_copy(held() + i, reinterpret_cast<const T*>(x + i * call.stride));
    wait_for_copies();
  }

  MONOFOLD_DEVICE static void stage(const Arguments& call, int64_t first, int64_t end) {
    using Columns = Packet<uint16_t, kWidth>;
    const uint16_t* columns = call.plan.columns;
    T* staged = static_cast<T*>(call.staged);
    const int64_t whole_first = min(round_up(first, kWidth), end);
    const int64_t whole_end = max(end / kWidth * kWidth, whole_first);
    for (int64_t at = whole_first + thread_index() * kWidth; at < whole_end;
         at += kUnroll * kStagingThreads * kWidth) {
      const auto left = static_cast<int>(min<int64_t>(whole_end - at, highest<int32_t>()));
      Array<Columns, kUnroll> loaded{};
      MONOFOLD_UNROLL
      for (int u = 0; u < kUnroll; ++u) {
        const int step = u * kStagingThreads * kWidth;
        if (step < left)
          loaded[u] = Columns::from_global(reinterpret_cast<const char*>(columns + at + step));
      }
      MONOFOLD_UNROLL
      for (int u = 0; u < kUnroll; ++u) {
        const int step = u * kStagingThreads * kWidth;
        if (step >= left) break;
        Array<T, kWidth> elements;
        MONOFOLD_UNROLL
        for (int j = 0; j < kWidth; ++j) elements[j] = held()[loaded[u][j]];
        store_packet(reinterpret_cast<char*>(staged + at + step), elements);
      }
    }
    if (const int64_t i = first + thread_index(); i < whole_first) staged[i] = held()[columns[i]];
    if (const int64_t i = whole_end + thread_index(); i < end) staged[i] = held()[columns[i]];
  }
};

}  // namespace monofold::detail::cuda
