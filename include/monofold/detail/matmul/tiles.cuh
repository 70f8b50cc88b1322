// Products of many rows and columns. A block stages a step of both factors in shared memory while
// it multiplies the one before, and a thread keeps a square of the result in registers.
#pragma once

#include <monofold/detail/matmul/task.cuh>

namespace monofold::detail::cuda {

// Brings `Lines` lines of a factor to shared memory, a step at a time, with zeros beyond its ends.
template <class F, class T, int Lines>
class StepLoader {
 public:
  static constexpr int kStep = kMatmulStepBytes / sizeof(T);
  // The padding spreads a packet that runs along a line over the banks.
  using Stage = Aligned<T, Lines + 4>[kStep];

  MONOFOLD_DEVICE StepLoader(const Matrices& factor, const char* first, int64_t lines)
      : factor_(factor),
        next_(first + line() * factor.line_stride + step() * factor.step_stride),
        lines_(static_cast<int>(min<int64_t>(lines, Lines))) {}

  // Of the depth, so much is left.
  MONOFOLD_DEVICE void load(int left) {
    const int64_t apart = kApart * (F::kAlongLines ? factor_.line_stride : factor_.step_stride);
    MONOFOLD_UNROLL
    for (int p = 0; p < kPackets; ++p) {
      packets_[p] =
          load_if<typename F::In, F::kWidth>(line(p) < lines_ && step(p) < left, next_ + p * apart);
    }
    next_ += kStep * factor_.step_stride;
  }

  MONOFOLD_DEVICE void store(Stage& stage) const {
    MONOFOLD_UNROLL
    for (int p = 0; p < kPackets; ++p) {
      Aligned<T, F::kWidth> elements;
      MONOFOLD_UNROLL
      for (int i = 0; i < F::kWidth; ++i) {
        elements[i] = convert<T>(packets_[p][i]);
        if constexpr (F::kAlongLines) stage[step(p) + i][line(p)] = elements[i];
      }
      if constexpr (!F::kAlongLines) {
        *reinterpret_cast<Aligned<T, F::kWidth>*>(&stage[step(p)][line(p)]) = elements;
      }
    }
  }

 private:
  static constexpr int kPackets = Lines * kStep / F::kWidth / kMatmulThreads;
  // Threads that lie side by side in memory, and the distance between a thread's packets.
  static constexpr int kAbreast = (F::kAlongLines ? kStep : Lines) / F::kWidth;
  static constexpr int kApart = kMatmulThreads / kAbreast;

  MONOFOLD_DEVICE static int inner() { return thread_index() % kAbreast * F::kWidth; }
  MONOFOLD_DEVICE static int outer(int p) { return thread_index() / kAbreast + p * kApart; }
  MONOFOLD_DEVICE static int line(int p = 0) { return F::kAlongLines ? outer(p) : inner(); }
  MONOFOLD_DEVICE static int step(int p = 0) { return F::kAlongLines ? inner() : outer(p); }

  const Matrices& factor_;
  const char* next_;
  int lines_;
  Packet<typename F::In, F::kWidth> packets_[kPackets];
};

template <class A, class B, class T, class Out, int Side, int Blocks>
class MatmulTiles {
 public:
  using Arguments = MatmulArguments;
  static constexpr int kMaxThreads = kMatmulThreads;
  static constexpr int kMinBlocks = Blocks;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    MONOFOLD_NO_UNROLL
    for (int64_t number = block_index(); number < call.tasks; number += grid_size()) {
      const ProductTask task(call, number, kLines, kLines);
      write(call, task, multiply(call, task));
    }
  }

 private:
  // A thread's lines come in groups, which a vector's load takes without conflicts.
  static constexpr int kGroup = 4;
  static constexpr int kAbreast = 16;
  static constexpr int kLines = kAbreast * Side;
  static constexpr int kStep = StepLoader<A, T, kLines>::kStep;
  using Square = Array<T, Side * Side>;
  using Stage = typename StepLoader<A, T, kLines>::Stage;

  struct Stages {
    Stage a[2];
    Stage b[2];
  };

  // A warp has 4 by 8 threads.
  MONOFOLD_DEVICE static int row(int i) {
    return line(thread_index() / 64 * 4 + thread_index() / 8 % 4, i);
  }
  MONOFOLD_DEVICE static int column(int i) {
    return line(thread_index() / 32 % 2 * 8 + thread_index() % 8, i);
  }
  MONOFOLD_DEVICE static int line(int thread, int i) {
    return (i / kGroup * kAbreast + thread) * kGroup + i % kGroup;
  }

  MONOFOLD_DEVICE static Square multiply(const Arguments& call, const ProductTask& task) {
    const Product& product = call.product;
    const int64_t first = task.part * call.part_depth;
    const auto start = [&](const Matrices& factor, int64_t index) {
      return factor.line(product.batch, task.matrix, index) + first * factor.step_stride;
    };
    StepLoader<A, T, kLines> a(product.a, start(product.a, task.row), product.rows - task.row);
    StepLoader<B, T, kLines> b(product.b, start(product.b, task.column),
                               product.columns - task.column);
    auto& stages = shared<Stages>();
    const WaitingTotals<T, Side * Side> waiting(call);
    auto left = static_cast<int>(min(call.part_depth, product.depth - first));
    a.load(left), b.load(left);
    const auto chain = [&] {
      Square totals{};
      if (left <= 0) return totals;
      // A run has an even number of steps, so the two stages take turns.
      MONOFOLD_NO_UNROLL
      for (int step = 0; step < kProductRun / kStep; ++step) {
        a.store(stages.a[step & 1]), b.store(stages.b[step & 1]);
        left -= kStep;
        a.load(left), b.load(left);
        sync_block();
        accumulate(stages.a[step & 1], stages.b[step & 1], totals);
      }
      return totals;
    };
    // With two copies of that loop, no total moves between registers.
    MONOFOLD_NO_UNROLL
    for (int pair = 0;; ++pair) {
      Square totals = chain();
      const Square later = chain();
      MONOFOLD_UNROLL
      for (int e = 0; e < Side * Side; ++e) totals[e] += later[e];
      waiting.append(pair, left <= 0, totals);
      if (left <= 0) return totals;
    }
  }

  MONOFOLD_DEVICE static void accumulate(const Stage& a, const Stage& b, Square& totals) {
    using Group = Aligned<T, kGroup>;
    MONOFOLD_UNROLL
    for (int k = 0; k < kStep; ++k) {
      Group of_a[Side / kGroup];
      Group of_b[Side / kGroup];
      MONOFOLD_UNROLL
      for (int g = 0; g < Side / kGroup; ++g) {
        of_a[g] = *reinterpret_cast<const Group*>(&a[k][row(g * kGroup)]);
        of_b[g] = *reinterpret_cast<const Group*>(&b[k][column(g * kGroup)]);
      }
      MONOFOLD_UNROLL
      for (int e = 0; e < Side * Side; ++e) {
        const int i = e / Side;
        const int j = e % Side;
        totals[e] =
            monofold::fma(of_a[i / kGroup][i % kGroup], of_b[j / kGroup][j % kGroup], totals[e]);
      }
    }
  }

  MONOFOLD_DEVICE static void write(const Arguments& call, const ProductTask& task,
                                    const Square& totals) {
    const Matrices& out = call.product.out;
    char* first = task.results(call);
    const auto rows = static_cast<int>(min<int64_t>(call.product.rows - task.row, kLines));
    const auto columns = static_cast<int>(min<int64_t>(call.product.columns - task.column, kLines));
    const bool takes_groups =
        out.step_stride == sizeof(Out) && columns % kGroup == 0 &&
        (reinterpret_cast<int64_t>(first) | out.line_stride) % alignof(Aligned<Out, kGroup>) == 0;
    MONOFOLD_UNROLL
    for (int e = 0; e < Side * Side; e += kGroup) {
      const int j = column(e % Side);
      if (row(e / Side) >= rows || j >= columns) continue;
      char* to = first + row(e / Side) * out.line_stride + j * out.step_stride;
      Aligned<Out, kGroup> group;
      MONOFOLD_UNROLL
      for (int k = 0; k < kGroup; ++k) group[k] = convert_result<Out>(totals[e + k] + 0);
      if (takes_groups) {
        *reinterpret_cast<Aligned<Out, kGroup>*>(to) = group;
        continue;
      }
      MONOFOLD_UNROLL
      for (int k = 0; k < kGroup; ++k) {
        if (j + k < columns) store_element(to + k * out.step_stride, group[k]);
      }
    }
  }
};

}  // namespace monofold::detail::cuda
