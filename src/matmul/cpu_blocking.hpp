// How the CPU cuts a matrix product into tasks.
#pragma once

#include <monofold/detail/cpu/runtime.hpp>

#include "matmul/cpu.hpp"
#include "runtime/cpu/isa.hpp"
#include "softmax/form.hpp"

namespace monofold::detail::cpu {

using monofold_simd::kMostTileRows;

// The sizes of a task's block, and of what it takes of the depth at once.
struct ProductBlocking {
  explicit ProductBlocking(const Product& product)
      : working(working_type(product.out.type)),
        size(size_of(working)),
        loops(vector_loops(working).matmul),
        depth(1024 / size),
        rows(static_cast<int>(min<int64_t>(product.rows, 32 * kMostTileRows))) {
    const bool has_few_rows = rows <= kMostTileRows;
    const bool is_own_type = product.b.type == working;
    const bool lies_in_columns = std::abs(product.b.step_stride) < std::abs(product.b.line_stride);
    // An element that is used only a few times is not worth a copy.
    reads_lines = has_few_rows && is_own_type && product.b.line_stride == size && !lies_in_columns;
    reads_columns = rows <= 2 && is_own_type && product.b.step_stride == size;
    // With few rows, memory is read in long pieces.
    int most_columns = 512;
    if (has_few_rows && lies_in_columns) most_columns = loops.width, depth *= 8;
    if (has_few_rows && !lies_in_columns)
      most_columns = (is_own_type ? 32 << 10 : 8 << 10) / size, depth = kProductRun;
    columns = static_cast<int>(min<int64_t>(round_up(product.columns, loops.width), most_columns));

    // Reading an element takes about as long as so many products.
    constexpr int kProductsPerElement = 8;
    const double work = static_cast<double>(product.batch.count * product.columns) *
                        static_cast<double>(product.depth + 1) *
                        (1 + static_cast<double>(product.rows) / kProductsPerElement);
    threads = threads_for(static_cast<int64_t>(min(work, 1e15)));
    const int each = reads_lines ? 1 : 2;
    // Blocks of one size, since a short last one would leave a thread idle.
    columns = static_cast<int>(
        round_up(ceil_div(product.columns, ceil_div(product.columns, columns)), loops.width));
    while (threads > 1 && tasks(product) < int64_t{each} * threads) {
      if (columns > max(loops.width, rows / 2)) {
        columns = round_up(columns / 2, loops.width);
      } else if (rows > kMostTileRows) {
        rows = round_up(rows / 2, kMostTileRows);
      } else {
        break;
      }
    }
  }

  int64_t tasks(const Product& product) const {
    return product.batch.count * ceil_div(product.rows, rows) * ceil_div(product.columns, columns);
  }

  DType working;
  int size;
  const monofold_simd::MatmulLoops& loops;
  int depth;
  int rows;
  int columns;
  int threads;
  // Whether the loops take `b` where it is.
  bool reads_lines;
  bool reads_columns;
};

}  // namespace monofold::detail::cpu
