// Products of many rows and columns. A block stages a step of both factors in shared memory while
// it multiplies the one before, and a thread keeps a square of the result in registers.
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/matmul/task.cuh>

namespace monofold::detail::cuda {

// Brings `Lines` lines of a factor to shared memory, a step at a time, with zeros beyond its ends.
template <class F, class T, int Lines, int Threads, int Step>
class StepLoader {
 public:
  // The padding spreads packets that run along a line over the banks.
  struct Stage {
    MONOFOLD_DEVICE static constexpr int place(int k, int line) {
      return k * (Lines + 4) + k / 8 * 8 + line;
    }
    template <int N>
    MONOFOLD_DEVICE Aligned<T, N>& at(int k, int line) {
      return *reinterpret_cast<Aligned<T, N>*>(&elements[place(k, line)]);
    }
    Aligned<T, Step*(Lines + kStepPadding)> elements;
  };

  MONOFOLD_DEVICE StepLoader(const Matrices& factor, const char* first, int64_t lines)
      : factor_(factor),
        next_(const_cast<char*>(first) + line() * factor.line_stride + step() * factor.step_stride),
        lines_(static_cast<int>(min<int64_t>(lines, Lines)) - line()) {}

  // Of the depth, so much is left.
  template <bool IsWhole>
  MONOFOLD_DEVICE void load(int left) {
    const int64_t stride = F::kAlongLines ? factor_.line_stride : factor_.step_stride;
    const int lines = F::kWidth == 1 && !IsWhole ? in_register(lines_) : lines_;
    char* from = next_;
    MONOFOLD_UNROLL
    for (int p = 0; p < kPackets; ++p) {
      const bool is_inside = (F::kAlongLines ? offset(p) : 0) < lines && step(p) < left;
      packets_[p] = load_if<typename F::In, F::kWidth>(IsWhole || is_inside, from);
      from = advanced(from, (offset(p + 1) - offset(p)) * stride);
    }
    next_ += Step * factor_.step_stride;
  }

  MONOFOLD_DEVICE void store(Stage& stage) const {
    constexpr int kTogether = F::kAlongLines ? kNeighbours : F::kWidth;
    MONOFOLD_UNROLL
    for (int e = 0; e < kPackets * F::kWidth; e += kTogether) {
      Aligned<T, kTogether> elements;
      MONOFOLD_UNROLL
      for (int i = 0; i < kTogether; ++i)
        elements[i] = convert<T>(packets_[(e + i) / F::kWidth][(e + i) % F::kWidth]);
      const int p = e / F::kWidth;
      const int further = F::kAlongLines ? Stage::place(e % F::kWidth, offset(p)) : 0;
      (&stage.template at<kTogether>(step(p), line()))[further / kTogether] = elements;
    }
  }

 private:
  static constexpr int kPackets = Lines * Step / F::kWidth / Threads;
  // Threads that lie side by side in memory.
  static constexpr int kAbreast = (F::kAlongLines ? Step : Lines) / F::kWidth;
  // A thread takes single elements from neighbouring lines, and stores them together.
  static constexpr int kNeighbours = F::kAlongLines && F::kWidth == 1 ? min(kPackets, 4) : 1;

  // From a thread's first packet, in lines or steps.
  MONOFOLD_DEVICE static constexpr int offset(int p) {
    return p / kNeighbours * kNeighbours * (Threads / kAbreast) + p % kNeighbours;
  }
  MONOFOLD_DEVICE static int inner() { return thread_index() % kAbreast * F::kWidth; }
  MONOFOLD_DEVICE static int outer() { return thread_index() / kAbreast * kNeighbours; }
  MONOFOLD_DEVICE static int line() { return F::kAlongLines ? outer() : inner(); }
  MONOFOLD_DEVICE static int step(int p = 0) {
    return F::kAlongLines ? inner() : outer() + offset(p);
  }

  const Matrices& factor_;
  char* next_;
  int lines_;  // from this thread's first
  Packet<typename F::In, F::kWidth> packets_[kPackets];
};

// The threads lie `Down` by `Across`.
template <class A, class B, class T, class Out, int Side, int Down, int Across, int Blocks>
class MatmulTiles {
 public:
  using Arguments = MatmulArguments;
  static constexpr int kMaxThreads = Down * Across;
  static constexpr int kMinBlocks = Blocks;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    MONOFOLD_NO_UNROLL
    for (int64_t number = block_index(); number < call.tasks; number += grid_size()) {
      const ProductTask task(call, number, kRows, kColumns);
      write(call, task, multiply(call, task));
    }
  }

 private:
  // A thread's lines come in groups, which a vector's load takes without conflicts.
  static constexpr int kGroup = 4;
  static constexpr int kRows = Down * Side;
  static constexpr int kColumns = Across * Side;
  static constexpr int kStep = kMatmulStepBytes / sizeof(T);
  using Square = Array<T, Side * Side>;
  using Group = Aligned<T, kGroup>;
  using LoaderA = StepLoader<A, T, kRows, kMaxThreads, kStep>;
  using LoaderB = StepLoader<B, T, kColumns, kMaxThreads, kStep>;

  struct Stage {
    typename LoaderA::Stage a;
    typename LoaderB::Stage b;
  };

  // A thread's factors at one place in the depth.
  struct Fragments {
    MONOFOLD_DEVICE Fragments(Stage& stage, int k) {
      MONOFOLD_UNROLL
      for (int g = 0; g < Side / kGroup; ++g) {
        a[g] = stage.a.template at<kGroup>(k, row(g * kGroup));
        b[g] = stage.b.template at<kGroup>(k, column(g * kGroup));
      }
    }

    MONOFOLD_DEVICE void accumulate(Square& totals) const {
      MONOFOLD_UNROLL
      for (int e = 0; e < Side * Side; ++e) {
        const int i = e / Side;
        const int j = winding(e, Side);
        T& total = totals[i * Side + j];
        total = monofold::fma(a[i / kGroup][i % kGroup], b[j / kGroup][j % kGroup], total);
      }
    }

    Group a[Side / kGroup];
    Group b[Side / kGroup];
  };

  // A warp has 4 by 8 threads.
  MONOFOLD_DEVICE static int row(int i) {
    const int own = warp_index() / (Across / 8) * 4 + lane_index() / 16 * 2 + lane_index() % 2;
    return (i / kGroup * Down + own) * kGroup + i % kGroup;
  }
  MONOFOLD_DEVICE static int column(int i) {
    const int own = warp_index() % (Across / 8) * 8 + lane_index() / 2 % 8;
    return (i / kGroup * Across + own) * kGroup + i % kGroup;
  }

  MONOFOLD_DEVICE static Square multiply(const Arguments& call, const ProductTask& task) {
    const Product& product = call.product;
    const int64_t first = task.part * call.part_depth;
    const auto start = [&](const Matrices& factor, int64_t index) {
      return factor.line(product.batch, task.matrix, index) + first * factor.step_stride;
    };
    LoaderA a(product.a, start(product.a, task.row), product.rows - task.row);
    LoaderB b(product.b, start(product.b, task.column), product.columns - task.column);
    auto& stages = shared<Stage[2]>();
    const WaitingTotals<T, Side * Side, kMaxThreads> waiting(call, dynamic_shared());
    auto left = static_cast<int>(min(call.part_depth, product.depth - first));
    const bool is_whole =
        product.rows - task.row >= kRows && product.columns - task.column >= kColumns;
    const auto advance = [&](Stage& stage) {
      a.store(stage.a), b.store(stage.b);
      left -= kStep;
      if (is_whole && left >= kStep) [[likely]] {
        a.template load<true>(left), b.template load<true>(left);
      } else {
        a.template load<false>(left), b.template load<false>(left);
      }
      sync_block();
    };
    a.template load<false>(left), b.template load<false>(left);
    sync_block();
    advance(stages[0]);
    Fragments now(stages[0], 0);
    MONOFOLD_NO_UNROLL
    for (int pair = 0;; ++pair) {
      Square totals{};
      MONOFOLD_NO_UNROLL
      for (int run = 0; run < 2 && left > -kStep; ++run) {
        Square chain{};
        // A run has an even number of steps, so the two stages take turns.
        MONOFOLD_NO_UNROLL
        for (int step = 0; step < kProductRun / kStep; ++step) {
          MONOFOLD_UNROLL
          for (int k = 1; k <= kStep; ++k) {
            // The last fragments' products hide the wait for the next stage's first.
            if (k == kStep) advance(stages[~step & 1]);
            const Fragments next(stages[(step + k / kStep) & 1], k % kStep);
            now.accumulate(chain);
            now = next;
          }
        }
        MONOFOLD_UNROLL
        for (int e = 0; e < Side * Side; ++e) totals[e] += chain[e];
      }
      waiting.append(pair, left <= -kStep, totals);
      if (left <= -kStep) return totals;
    }
  }

  MONOFOLD_DEVICE static void write(const Arguments& call, const ProductTask& task,
                                    const Square& totals) {
    const Matrices& out = call.product.out;
    char* first = task.results(call);
    const auto rows = static_cast<int>(min<int64_t>(call.product.rows - task.row, kRows));
    const auto columns =
        static_cast<int>(min<int64_t>(call.product.columns - task.column, kColumns));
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
