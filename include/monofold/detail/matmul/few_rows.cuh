// Products of a few rows, which memory bounds. A team of `Lanes` threads has some columns and one
// subtree of the runs. It copies a run of `b` to shared memory while it multiplies the one before
// from registers, and meets the other teams only at the end.
#pragma once

#include <monofold/detail/matmul/task.cuh>

namespace monofold::detail::cuda {

// One run of a team's columns of `b`, in shared memory and in the order that `b` has.
template <class B, int Columns, int Lanes>
class RunOfColumns {
  using In = typename B::In;
  static constexpr int kSize = sizeof(In);
  static constexpr int kInner = B::kAlongLines ? kProductRun : Lanes * Columns;
  static constexpr int kPerUnit = B::kAlongLines ? kVectorBytes / kSize : Columns;
  using Unit = Packet<In, kPerUnit>;

 public:
  static constexpr int kBytes = Lanes * Columns * kProductRun * kSize;

  // A thread's share.
  struct Registers {
    MONOFOLD_DEVICE In at(int c, int k) const {
      const int place = B::kAlongLines ? c * kProductRun + k : k * Columns + c;
      return units[place / kPerUnit][place % kPerUnit];
    }
    Unit units[Columns * kProductRun / kPerUnit];
  };

  MONOFOLD_DEVICE explicit RunOfColumns(char* stage) : stage_(stage) {}

  MONOFOLD_DEVICE static int column(int c) {
    return B::kAlongLines ? c * Lanes + lane() : lane() * Columns + c;
  }

  // Zeros lie beyond the columns and the steps that are left.
  MONOFOLD_DEVICE void start(const Matrices& b, const char* first, int columns, int left) const {
    using Raw = typename Packet<In, B::kWidth>::Raw;
    constexpr int kAbreast = min(Lanes, kInner / B::kWidth);
    constexpr int kApart = Lanes / kAbreast;
    const int64_t inner_stride = B::kWidth > 1    ? kSize
                                 : B::kAlongLines ? b.step_stride
                                                  : b.line_stride;
    const int64_t outer_stride = B::kAlongLines ? b.line_stride : b.step_stride;
    const int own = in_register(lane());
    const int inner = own % kAbreast * B::kWidth;
    const int outer = own / kAbreast;
    const auto copy = [&](auto is_inside) {
      auto* from = const_cast<char*>(first) + inner * inner_stride + outer * outer_stride;
      MONOFOLD_UNROLL
      for (int o = 0; o < kBytes / kSize / kInner; o += kApart) {
        MONOFOLD_UNROLL
        for (int i = 0; i < kInner; i += kAbreast * B::kWidth) {
          auto* to = reinterpret_cast<Raw*>(address(outer + o % 8, inner + i) +
                                            o / 8 * 8 * kInner * kSize);
          const auto* source = reinterpret_cast<const Raw*>(from + i * inner_stride);
          if (!is_inside(outer + o, inner + i)) {
            *to = {};
          } else if constexpr (kSame<Raw, Vector>) {
            start_copy_once<true>(to, source);
          } else {
            start_copy(to, source);
          }
        }
        from = advanced(from, kApart * outer_stride);
      }
    };
    if (B::kWidth > 1 && columns >= Lanes * Columns && left >= kProductRun) {
      copy([](int, int) { return true; });
    } else {
      copy([&](int o, int i) {
        return B::kAlongLines ? o < columns && i < left : i < columns && o < left;
      });
    }
  }

  MONOFOLD_DEVICE Registers read() const {
    const int own = in_register(lane());
    Registers run;
    MONOFOLD_UNROLL
    for (int e = 0; e < Columns * kProductRun; e += kPerUnit) {
      run.units[e / kPerUnit] = Unit::from_shared(
          B::kAlongLines ? address(own, e % kProductRun) + e / kProductRun * Lanes * kInner * kSize
                         : address(e / Columns, own * Columns));
    }
    return run;
  }

 private:
  MONOFOLD_DEVICE static int lane() { return thread_index() % Lanes; }

  // A line's vectors are swizzled, so that eight lanes read different banks.
  MONOFOLD_DEVICE char* address(int outer, int inner) const {
    constexpr int kVectors = min(kProductRun * kSize / kVectorBytes, 8);
    const int swizzle = B::kAlongLines ? (outer & 7) / (8 / kVectors) * kVectorBytes : 0;
    return stage_ + outer * kInner * kSize + (inner * kSize ^ swizzle);
  }

  char* stage_;
};

// `Groups` teams share the depth of the same columns.
template <class A, class B, class T, class Out, int Threads, int Rows, int Columns, int Lanes,
          int Groups, bool HasWindows>
class MatmulFewRows {
 public:
  using Arguments = MatmulArguments;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = kFewRowsThreads / Threads;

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
  static constexpr int kTeams = Threads / Lanes;
  static constexpr int kColumns = kTeams / Groups * Lanes * Columns;
  static constexpr int kAtOnce = kVectorBytes / sizeof(T);
  using Totals = Array<T, Rows * Columns>;
  using OfB = RunOfColumns<B, Columns, Lanes>;
  // The padding puts a warp's teams in different banks.
  using OfA = Aligned<T, kAtOnce>[Rows * kProductRun / kAtOnce + 1];

  struct Stage {
    union {
      Vector b[kTeams][OfB::kBytes / kVectorBytes];
      T totals[Groups][Rows * kColumns];
    };
    OfA a[kTeams];
  };
  static_assert(sizeof(Stage) == few_rows_stage_bytes(Threads, Lanes, Rows * sizeof(T),
                                                      Columns * sizeof(typename B::In)));

  MONOFOLD_DEVICE static int team() { return thread_index() / Lanes; }
  MONOFOLD_DEVICE static int group() { return team() % Groups; }
  MONOFOLD_DEVICE static int first_column() { return team() / Groups * Lanes * Columns; }

  MONOFOLD_DEVICE static void multiply(const Arguments& call, const ProductTask& task, int rows,
                                       int64_t skipped, int64_t whole_depth) {
    const Product& product = call.product;
    const int64_t first = task.part * call.part_depth;
    const auto depth = static_cast<int>(clamp<int64_t>(whole_depth - first, 0, call.part_depth));
    const auto columns = static_cast<int>(min<int64_t>(product.columns - task.column, kColumns));
    const int runs = ceil_pow2(ceil_div(depth, Groups * kProductRun));
    const int start = group() * runs * kProductRun;
    const char* a = product.a.line(product.batch, task.matrix, task.row) +
                    (first + start) * product.a.step_stride;
    const char* b = product.b.line(product.batch, task.matrix, task.column + first_column()) +
                    (skipped + first + start) * product.b.step_stride;
    auto& stage = *reinterpret_cast<Stage*>(dynamic_shared());
    const OfB of_b(reinterpret_cast<char*>(stage.b[team()]));
    const WaitingTotals<T, Rows * Columns, Threads> waiting(call, &stage + 1);
    Totals totals;
    typename OfB::Registers run;
    sync_block();  // The last task's totals have been read.
    // The first turn only starts a copy.
    MONOFOLD_NO_UNROLL
    for (int number = -1, left = depth - start; number < runs; ++number, left -= kProductRun) {
      if (number >= 0) {
        stage_rows(product.a, a, rows, left + kProductRun, stage.a[team()]);
        a += kProductRun * product.a.step_stride;
        wait_for_copies();
        sync_warp();
        run = of_b.read();
        sync_warp();
      }
      if (number + 1 < runs && left > 0) of_b.start(product.b, b, columns - first_column(), left);
      b += kProductRun * product.b.step_stride;
      if (number < 0) continue;
      totals = {};
      if (left + kProductRun > 0) accumulate(stage.a[team()], run, totals);
      waiting.append(number, number + 1 == runs, totals);
      sync_warp();
    }
    sync_block();
    MONOFOLD_UNROLL
    for (int e = 0; e < Rows * Columns; ++e) {
      const int column = first_column() + OfB::column(e % Columns);
      stage.totals[group()][e / Columns * kColumns + column] = totals[e];
    }
    sync_block();
    MONOFOLD_NO_UNROLL
    for (int e = thread_index(); e < rows * kColumns; e += Threads) {
      const int i = e / kColumns;
      const int j = e % kColumns;
      if (j >= columns) continue;
      T total = fold_unrolled<Groups>(Sum<T>{}, Groups, [&](int g) { return stage.totals[g][e]; });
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

  // The packets lie along the rows. The stage has the rows of each step side by side.
  MONOFOLD_DEVICE static void stage_rows(const Matrices& a, const char* first, int rows, int left,
                                         OfA& stage) {
    constexpr int kApart = Lanes / Rows * A::kWidth;
    constexpr int kPackets = ceil_div(kProductRun, kApart);
    const int lane = in_register(thread_index()) % Lanes;
    const int row = lane % Rows;
    const int k = lane / Rows * A::kWidth;
    if (k >= kProductRun) return;
    const int64_t stride = A::kWidth > 1 ? sizeof(typename A::In) : a.step_stride;
    const char* own = first + row * a.line_stride + k * stride;
    const int steps = row < rows ? left - k : 0;
    Packet<typename A::In, A::kWidth> packets[kPackets];
    MONOFOLD_UNROLL
    for (int p = 0; p < kPackets; ++p) {
      packets[p] =
          load_if<typename A::In, A::kWidth>(p * kApart < steps, own + p * kApart * stride);
    }
    T* to = reinterpret_cast<T*>(stage) + k * Rows + row;
    MONOFOLD_UNROLL
    for (int e = 0; e < kPackets * A::kWidth; ++e) {
      const int p = e / A::kWidth;
      to[(p * kApart + e % A::kWidth) * Rows] = convert<T>(packets[p][e % A::kWidth]);
    }
  }

  MONOFOLD_DEVICE static void accumulate(const OfA& a, const typename OfB::Registers& b,
                                         Totals& totals) {
    constexpr int kSteps = max(kAtOnce / Rows, 1);
    MONOFOLD_UNROLL
    for (int first = 0; first < kProductRun; first += kSteps) {
      const auto of_a =
          *reinterpret_cast<const Aligned<T, kSteps * Rows>*>(&a[first * Rows / kAtOnce]);
      MONOFOLD_UNROLL
      for (int e = 0; e < kSteps * Columns * Rows; ++e) {
        const int k = e / Rows / Columns;
        const int c = e / Rows % Columns;
        const int i = winding(e, Rows);
        T& total = totals[i * Columns + c];
        total = monofold::fma(of_a[k * Rows + i], convert<T>(b.at(c, first + k)), total);
      }
    }
  }
};

}  // namespace monofold::detail::cuda
