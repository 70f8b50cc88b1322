// Products of a few rows, which memory bounds. A thread loads a run of some columns of `b` straight
// into registers. Its `Lanes` neighbours have other columns, and each such group of threads has one
// subtree of the runs.
#pragma once

#include <monofold/detail/matmul/task.cuh>

namespace monofold::detail::cuda {

template <class A, class B, class T, class Out, int Rows, int Columns, int Lanes, bool HasWindows>
class MatmulFewRows {
 public:
  using Arguments = MatmulArguments;
  static constexpr int kMaxThreads = kMatmulThreads;
  static constexpr int kMinBlocks = 2;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const Product& product = call.product;
    MONOFOLD_NO_UNROLL
    for (int64_t number = block_index(); number < call.tasks; number += grid_size()) {
      ProductTask task(call, number, Rows, kColumns);
      auto rows = static_cast<int>(min<int64_t>(product.rows - task.row, Rows));
      if constexpr (HasWindows) {
        MONOFOLD_NO_UNROLL
        while (rows > 0) {
          const WindowGroup group(product, task.matrix, task.row, rows);
          multiply(call, task, group.rows, group.window.first, group.window.length);
          task.row += group.rows;
          rows -= group.rows;
        }
      } else {
        multiply(call, task, rows, 0, product.depth);
      }
    }
  }

 private:
  static constexpr int kGroups = kMatmulThreads / Lanes;
  static constexpr int kColumns = Lanes * Columns;
  static constexpr int kAtOnce = kVectorBytes / sizeof(T);
  using Totals = Array<T, Rows * Columns>;
  using Run = Packet<typename B::In, B::kWidth>[Columns * kProductRun / B::kWidth];

  // The padding puts a warp's groups in different banks.
  union Stage {
    Aligned<T, kAtOnce> a[kGroups][Rows * kProductRun / kAtOnce + 1];
    T totals[kGroups][Rows * kColumns];
  };

  MONOFOLD_DEVICE static int group() { return thread_index() / Lanes; }
  MONOFOLD_DEVICE static int column(int c) { return thread_index() % Lanes * Columns + c; }

  MONOFOLD_DEVICE static void multiply(const Arguments& call, const ProductTask& task, int rows,
                                       int64_t skipped, int64_t whole_depth) {
    const Product& product = call.product;
    const int64_t first = task.part * call.part_depth;
    const auto depth = static_cast<int>(clamp<int64_t>(whole_depth - first, 0, call.part_depth));
    const auto columns = static_cast<int>(min<int64_t>(product.columns - task.column, kColumns));
    const int runs = ceil_pow2(ceil_div(depth, kGroups * kProductRun));
    const char* a =
        product.a.line(product.batch, task.matrix, task.row) + first * product.a.step_stride;
    const char* b = product.b.line(product.batch, task.matrix, task.column + column(0)) +
                    (skipped + first) * product.b.step_stride;
    auto& stage = shared<Stage>();
    const WaitingTotals<T, Rows * Columns> waiting(call);
    Totals totals;
    MONOFOLD_NO_UNROLL
    for (int run = 0; run < runs; ++run) {
      const int start = (group() * runs + run) * kProductRun;
      Run of_b;
      load(product.b, b + start * product.b.step_stride, columns, depth - start, of_b);
      sync_block();
      stage_rows(product.a, a, rows, depth, run, runs, stage);
      sync_block();
      totals = {};
      if (start < depth) accumulate(stage, of_b, totals);
      waiting.append(run, run + 1 == runs, totals);
    }
    sync_block();
    MONOFOLD_UNROLL
    for (int e = 0; e < Rows * Columns; ++e) {
      stage.totals[group()][e / Columns * kColumns + column(e % Columns)] = totals[e];
    }
    sync_block();
    MONOFOLD_NO_UNROLL
    for (int e = thread_index(); e < rows * kColumns; e += kMatmulThreads) {
      const int i = e / kColumns;
      const int j = e % kColumns;
      if (j >= columns) continue;
      T total =
          fold_unrolled<kGroups>(Sum<T>{}, kGroups, [&](int g) { return stage.totals[g][e]; });
      if constexpr (HasWindows) {
        if (is_nan(total)) [[unlikely]] {
          total = without_zero_weights<T>(product, task.matrix, task.row + i, task.column + j,
                                          first, call.part_depth);
        }
      }
      store_element(task.results(call) + i * product.out.line_stride + j * product.out.step_stride,
                    convert_result<Out>(total + 0));
    }
  }

  // Elements are numbered in the order of their packets.
  MONOFOLD_DEVICE static constexpr int place(int c, int k) {
    return B::kAlongLines ? c * kProductRun + k : k * Columns + c;
  }

  MONOFOLD_DEVICE static void load(const Matrices& b, const char* first, int columns, int left,
                                   Run& run) {
    // A compiler folds the stride of a packet's own axis into the loads.
    constexpr int64_t kDense = sizeof(typename B::In);
    const int64_t line_stride = B::kWidth > 1 && !B::kAlongLines ? kDense : b.line_stride;
    const int64_t step_stride = B::kWidth > 1 && B::kAlongLines ? kDense : b.step_stride;
    MONOFOLD_UNROLL
    for (int e = 0; e < Columns * kProductRun; e += B::kWidth) {
      const int c = B::kAlongLines ? e / kProductRun : e % Columns;
      const int k = B::kAlongLines ? e % kProductRun : e / Columns;
      run[e / B::kWidth] = load_if<typename B::In, B::kWidth>(
          column(c) < columns && k < left, first + c * line_stride + k * step_stride);
    }
  }

  // A thread keeps to one row, and to one packet of each run. The packets lie along the rows.
  MONOFOLD_DEVICE static void stage_rows(const Matrices& a, const char* first, int rows, int depth,
                                         int run, int runs, Stage& stage) {
    constexpr int kAbreast = kProductRun / A::kWidth;
    constexpr int kApart = kMatmulThreads / kAbreast / Rows;
    constexpr int kTogether = min(ceil_div(kGroups, kApart), 8);
    const int k = thread_index() % kAbreast * A::kWidth;
    const int row = thread_index() / kAbreast % Rows;
    int own = thread_index() / kAbreast / Rows;
    int step = (own * runs + run) * kProductRun + k;
    const int steps_apart = kApart * runs * kProductRun;
    const char* next = first + row * a.line_stride + step * a.step_stride;
    MONOFOLD_NO_UNROLL
    for (; own < kGroups; own += kTogether * kApart) {
      Packet<typename A::In, A::kWidth> packets[kTogether];
      MONOFOLD_UNROLL
      for (auto& packet : packets) {
        packet = load_if<typename A::In, A::kWidth>(row < rows && step < depth, next);
        step += steps_apart, next += steps_apart * a.step_stride;
      }
      MONOFOLD_UNROLL
      for (int p = 0; p < kTogether; ++p) {
        Aligned<T, A::kWidth> elements;
        MONOFOLD_UNROLL
        for (int i = 0; i < A::kWidth; ++i) elements[i] = convert<T>(packets[p][i]);
        auto* units = reinterpret_cast<Aligned<T, A::kWidth>*>(stage.a[own + p * kApart]);
        units[(row * kProductRun + k) / A::kWidth] = elements;
      }
    }
  }

  MONOFOLD_DEVICE static void accumulate(const Stage& stage, const Run& run, Totals& totals) {
    MONOFOLD_UNROLL
    for (int first = 0; first < kProductRun; first += kAtOnce) {
      MONOFOLD_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const auto of_a = stage.a[group()][(i * kProductRun + first) / kAtOnce];
        MONOFOLD_UNROLL
        for (int e = 0; e < kAtOnce * Columns; ++e) {
          const int at = place(e % Columns, first + e / Columns);
          T& total = totals[i * Columns + e % Columns];
          total = monofold::fma(of_a[e / Columns], convert<T>(run[at / B::kWidth][at % B::kWidth]),
                                total);
        }
      }
    }
  }
};

}  // namespace monofold::detail::cuda
