// Sparse products on the CPU. A task takes one piece (see plan/pieces.hpp); rows that are cut leave
// the totals of their grains, which are folded afterwards.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/cpu/fold.hpp>
#include <monofold/ops/sum.hpp>
#include <monofold/plan/sparse_layout.hpp>

#include <vector>

namespace monofold::detail::cpu {

template <class Value, class Column, class Offset>
class Spmv {
 public:
  Spmv(const CsrArrays& matrix, const ProductVectors& vectors)
      : offsets_(static_cast<const Offset*>(matrix.offsets)),
        columns_(static_cast<const Column*>(matrix.indices)),
        values_(static_cast<const Value*>(matrix.values)),
        vectors_(vectors),
        pieces_{matrix.rows, matrix.entries, least_task_length(), kGrain} {}

  void run() const {
    const int64_t count = pieces_.count();
    std::vector<Value> totals(static_cast<std::size_t>(count > 1 ? pieces_.slot_count() : 0));
    parallel_for(count, [&](int64_t piece) { fold_piece(piece, totals.data()); });
    if (count == 1) return;
    parallel_for(1, [&](int64_t /*task*/) {
      int64_t finished = -1;
      for (int64_t piece = 1; piece < count; ++piece) {
        const Cut cut = pieces_.cut(offsets_, piece);
        if (cut.row == finished || cut.entry == start_of(cut.row)) continue;
        finish_cut_row(cut.row, totals.data());
        finished = cut.row;
      }
    });
  }

 private:
  static constexpr int kGrain = 16 * kBlock;
  static constexpr Sum<Value> kSum{};

  int64_t start_of(int64_t row) const { return offsets_[row]; }

  Value product(int64_t entry) const {
    Value x;
    std::memcpy(&x, vectors_.x + columns_[entry] * vectors_.x_stride, sizeof(x));
    return values_[entry] * x;
  }

  Value fold_entries(int64_t first, int64_t count) const {
    constexpr int kRun = 16;
    if (count == 0) return kSum.identity();
    if (count <= kRun) {
      return fold_unrolled<kRun>(kSum, static_cast<int>(count),
                                 [&](int i) { return product(first + i); });
    }
    const int64_t left = int64_t{1} << (63 - __builtin_clzll(static_cast<uint64_t>(count - 1)));
    return kSum.combine(fold_entries(first, left), fold_entries(first + left, count - left));
  }

  void store(int64_t row, Value total) const {
    char* address = vectors_.y + row * vectors_.y_stride;
    Value y{};
    if (vectors_.beta != 0) std::memcpy(&y, address, sizeof(y));
    y = convert_result<Value>(vectors_.scale(total, &y));
    std::memcpy(address, &y, sizeof(y));
  }

  void fold_piece(int64_t piece, Value* totals) const {
    const Cut start = pieces_.cut(offsets_, piece);
    const Cut end = pieces_.cut(offsets_, piece + 1);
    for (int64_t row = start.row; row <= end.row && row < pieces_.rows; ++row) {
      const int64_t row_start = start_of(row);
      const int64_t row_end = start_of(row + 1);
      if (row_start >= start.entry && row < end.row) {
        store(row, fold_entries(row_start, row_end - row_start));
        continue;
      }
      for (int64_t first = max(row_start, start.entry); first < min(row_end, end.entry);
           first += kGrain) {
        totals[pieces_.first_slot(row, row_start) + (first - row_start) / kGrain] =
            fold_entries(first, min<int64_t>(kGrain, row_end - first));
      }
    }
  }

  void finish_cut_row(int64_t row, const Value* totals) const {
    totals += pieces_.first_slot(row, start_of(row));
    const int64_t grains = ceil_div(start_of(row + 1) - start_of(row), kGrain);
    store(row,
          fold_in_turn<kMaxHeight>(kSum, grains, [&](int64_t grain) { return totals[grain]; }));
  }

  const Offset* offsets_;
  const Column* columns_;
  const Value* values_;
  ProductVectors vectors_;
  Pieces pieces_;
};

}  // namespace monofold::detail::cpu
