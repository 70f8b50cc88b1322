// A sparse product is a segmented sum whose load multiplies. A block takes one piece.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/cuda/fold_piece.cuh>
#include <monofold/ops/sum.hpp>

namespace monofold::detail::cuda {

template <class Value, class Column, class Offset, int Threads, int Items, int Blocks>
struct Spmv {
  using Arguments = SpmvArguments;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = clamp(kThreadsPerMultiprocessor / Threads, 1, Blocks);

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const GpuPieces& plan = call.plan;
    const ProductVectors& vectors = call.vectors;
    const Cut start = plan.cuts[block_index()];
    const Cut end = plan.cuts[block_index() + 1];
    const int64_t lowest =
        plan.lowest_columns == nullptr ? kWidePiece : plan.lowest_columns[block_index()];

    const Sum<Value> sum;
    Folder folder(sum, plan.pieces, static_cast<const Offset*>(call.matrix.offsets), start, end);
    const Value* values = static_cast<const Value*>(call.matrix.values) + start.entry;
    if (lowest == kWidePiece) {
      multiply(folder, values, static_cast<const Column*>(call.matrix.indices) + start.entry,
               vectors.x, vectors.x_stride);
    } else {
      multiply(folder, values, plan.distances + start.entry, vectors.x + lowest * vectors.x_stride,
               vectors.x_stride);
    }

    folder.fold(call.scratch, [&](int64_t row, Value total) {
      auto* y = reinterpret_cast<Value*>(vectors.y + row * vectors.y_stride);
      *y = convert_result<Value>(vectors.scale(total, y));
    });
  }

 private:
  using Folder = PieceFolder<Sum<Value>, Offset, Threads, Threads * Items>;

  // Each of the three loops has all its loads in flight at once.
  template <class Place>
  MONOFOLD_DEVICE static void multiply(Folder& folder, const Value* values, const Place* places,
                                       const char* x, int64_t x_stride) {
    const int left = folder.entries() - thread_index();
    values += thread_index();
    places += thread_index();
    Place place[Items];
    Value value[Items];
    Value factor[Items];
    MONOFOLD_UNROLL
    for (int i = 0; i < Items; ++i) {
      place[i] = i * Threads < left ? load_once(places + i * Threads) : Place{};
      value[i] = i * Threads < left ? load_once(values + i * Threads) : Value{};
    }
    MONOFOLD_UNROLL
    for (int i = 0; i < Items; ++i) {
      const auto* address =
          reinterpret_cast<const Value*>(x + static_cast<Bits<Place>>(place[i]) * x_stride);
      factor[i] = i * Threads < left ? load_cached(address) : Value{};
    }
    MONOFOLD_UNROLL
    for (int i = 0; i < Items; ++i) folder.set(i, value[i] * factor[i]);
  }
};

}  // namespace monofold::detail::cuda
