// Runs a row program. If that has sums, threads keep their columns through a run of rows, and leave
// that subtree's totals to a reduction.
#pragma once

#include <monofold/detail/rowwise/programs.hpp>
#include <monofold/detail/rowwise/row.cuh>

namespace monofold::detail::cuda {

template <class Shape, int Threads, int Blocks>
struct Rowwise {
  using Arguments = typename Shape::Arguments;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = Blocks;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const RowPlace<Shape> place(call);
    WorkerTotals<Shape::kLanes> totals;
    const auto run_row = [&](int64_t index) {
      Row<Shape> row(call, place, index, totals);
      Program::run(row, call.arrays.parameters.template as<RowParameters>());
      if constexpr (Program::kSums > 0) return row.terms();
    };
    if constexpr (Program::kSums == 0) {
      run_row(place.row);
    } else {
      store_sums(call, place, sum_rows(call, place, run_row));
    }
  }

 private:
  using Program = typename Shape::Program;
  using T = typename Program::Number;
  using Terms = typename Row<Shape>::Terms;
  using Add = Each<Sum<T>, sizeof(Terms) / sizeof(T)>;
  static constexpr int kVectors = sizeof(Terms) / kVectorBytes;
  using Vectors = Array<Vector, max(kVectors, 1)>;

  // One row's terms wait in registers. Higher subtrees are needed ever less often, and wait in
  // shared memory for as long as that has room.
  template <class RunRow>
  MONOFOLD_DEVICE static Terms sum_rows(const Arguments& call, const RowPlace<Shape>& place,
                                        const RunRow& run_row) {
    const RowTiling& tiling = call.tiling;
    const int64_t first = place.row * tiling.summed_rows;
    Vector highest[kMostSummedLevels][kVectors];
    Vector* lower = dynamic_shared() + tiling.subtrees_at / kVectorBytes + thread_index();
    const auto visit = [&](int level, const auto& each) {
      const bool is_shared = level < tiling.shared_levels;
      Vector* subtree = is_shared ? lower + level * kVectors * block_size() : highest[level];
      const int stride = is_shared ? block_size() : 1;
      MONOFOLD_UNROLL
      for (int i = 0; i < kVectors; ++i) each(i, subtree[i * stride]);
    };
    for (int i = 1; i < tiling.rows_ahead; ++i) prefetch_row(call, place, first, i);
    Terms waiting{};
    MONOFOLD_NO_UNROLL
    for (int i = 0;; ++i) {
      if (tiling.rows_ahead > 0) prefetch_row(call, place, first, i + tiling.rows_ahead);
      Terms terms = run_row(first + i);
      if (first + i >= call.arrays.layout.kept.count) [[unlikely]]
        terms = Add::padding();
      if (i % 2 == 0) {
        waiting = terms;
        continue;
      }
      terms = Add{}.combine(waiting, terms);
      int level = 0;
      MONOFOLD_NO_UNROLL
      for (; (i >> (level + 1) & 1) != 0; ++level) {
        Vectors earlier;
        visit(level, [&](int k, const Vector& stored) { earlier[k] = stored; });
        terms = Add{}.combine(bit_cast<Terms>(earlier), terms);
      }
      if (i + 1 == tiling.summed_rows) return terms;
      const auto vectors = bit_cast<Vectors>(terms);
      visit(level, [&](int k, Vector& stored) { stored = vectors[k]; });
    }
  }

  MONOFOLD_DEVICE static void prefetch_row(const Arguments& call, const RowPlace<Shape>& place,
                                           int64_t first, int later) {
    const Layout& layout = call.arrays.layout;
    if (Shape::kNested || place.lane != 0 || later >= call.tiling.summed_rows ||
        first + later >= layout.kept.count || place.count < 2 * kVectorBytes) {
      return;
    }
    for_each_index<Program::kArrays>([&]<int I>(Index<I>) {
      using Read = Field<I, typename Shape::Reads>;
      constexpr int kSize = sizeof(typename Read::Stored);
      if constexpr (Shape::kWidth > 1 && Read::kAccess <= Access::shifted) {
        prefetch_bytes(row_start<Shape>(call, I, first + later) + place.first * kSize,
                       place.count * kSize);
      }
    });
  }

  // Each sum of each subtree has a line, in which every packet is aligned and whole.
  MONOFOLD_DEVICE static void store_sums(const Arguments& call, const RowPlace<Shape>& place,
                                         const Terms& terms) {
    constexpr int kWidth = Shape::kWidth;
    const RowTiling& tiling = call.tiling;
    if (place.row * tiling.summed_rows >= call.arrays.layout.kept.count) return;
    MONOFOLD_UNROLL
    for (int i = 0; i < Program::kSums * Shape::kPackets; ++i) {
      const int64_t line = place.row * Program::kSums + i / Shape::kPackets;
      const int64_t at = place.first + (i % Shape::kPackets * Shape::kLanes + place.lane) * kWidth;
      ResultPacket<T, kWidth> packet;
      MONOFOLD_UNROLL
      for (int k = 0; k < kWidth; ++k) packet.items[k] = bit_cast<Bits<T>>(terms[i * kWidth + k]);
      T* to = static_cast<T*>(tiling.sums) + line * tiling.sums_pitch + at;
      if (at < call.arrays.layout.folded.count) packet.store(reinterpret_cast<char*>(to));
    }
  }
};

}  // namespace monofold::detail::cuda
