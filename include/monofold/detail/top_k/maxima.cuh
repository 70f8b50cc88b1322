// Leaves the best value of each whole run of columns, with each column's in a row of their own.
// A thread fills a sector, where a reduction's threads would each store to a part of one.
#pragma once

#include <monofold/detail/device/scattered_run.cuh>
#include <monofold/detail/top_k/rank.cuh>

namespace monofold::detail::cuda {

template <class Ranks, int Run>
struct RunMaxima {
  using Arguments = KernelArguments<TopKTiling, 1>;
  static constexpr int kMaxThreads = kReduceThreads;
  static constexpr int kMinBlocks = 4;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const Layout& layout = call.arrays.layout;
    const Operand& x = call.arrays.operands[0];
    const int64_t item = int64_t{block_index()} * kMaxThreads + thread_index();
    const int64_t sector = item / layout.kept.count;
    const int64_t sequence = item - sector * layout.kept.count;
    const int64_t first = sector * kInSector;
    if (first >= call.tiling.maxima_pitch) return;
    const char* column = x.sequence(layout, sequence);
    auto* to = reinterpret_cast<Vector*>(static_cast<T*>(call.tiling.maxima) +
                                         sequence * call.tiling.maxima_pitch + first);
    Vector vectors[2] = {};
    MONOFOLD_UNROLL
    for (int done = 0; done < kInSector; done += kAtOnce) {
      // The last sector's spare places take elements that exist, or zeros.
      const int64_t row = (first + done) * Run;
      const int64_t left = layout.folded.count - row;
      ScatteredRun<T, kAtOnce * Run, false> elements;
      if (left >= kAtOnce * Run) {
        elements.fetch(layout, x, column, row, kAtOnce * Run);
      } else {
        elements.fetch(layout, x, column, row, static_cast<int>(left));
      }
      MONOFOLD_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        auto best = convert<Number>(elements[i * Run]);
        MONOFOLD_UNROLL
        for (int k = 1; k < Run; ++k)
          best = Ranks::Order::better(best, convert<Number>(elements[i * Run + k]));
        const int place = done + i;
        pack(vectors[2 * place / kInSector].words, place % (kInSector / 2), convert<T>(best));
      }
    }
    to[0] = vectors[0];
    to[1] = vectors[1];
  }

 private:
  using T = typename Ranks::Element;
  using Number = typename Ranks::Number;
  static constexpr int kInSector = 2 * kVectorBytes / sizeof(T);
  static constexpr int kAtOnce = clamp(16 / Run, 1, kInSector);
};

}  // namespace monofold::detail::cuda
