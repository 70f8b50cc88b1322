// Reduces short rows that follow one another in memory. A block copies a span of whole rows to
// shared memory in vectors, whatever their length; then each thread folds rows of its own.
#pragma once

#include <monofold/core/tree.hpp>
#include <monofold/cuda/job.cuh>
#include <monofold/cuda/packet.cuh>
#include <monofold/plan/reduce_tilings.hpp>

namespace monofold::detail::cuda {

template <class Job, int Length, int Threads, int RowsPerThread>
struct ReduceShortRows {
  using Arguments = KernelArguments<ShortRowsTiling, Job::kOperands>;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    using Op = typename Job::Op;
    const Layout& layout = call.arrays.layout;
    const int64_t first_row = int64_t{block_index()} * kRows;
    const auto rows = static_cast<int>(min<int64_t>(kRows, layout.kept.count - first_row));

    auto& spans = shared<typename Job::template PerInput<Span>>();
    int shifts[Job::kInputs];
    for_each_index<Job::kInputs>([&]<int I>(Index<I> i) {
      shifts[I] = field(i, spans).start_copying(call.arrays.operands[I], first_row, rows);
    });
    wait_for_copies();
    sync_block();

    MONOFOLD_UNROLL
    for (int turn = 0; turn < RowsPerThread; ++turn) {
      const int row = turn * Threads + thread_index();
      if (row >= rows) break;
      Array<typename Job::Input, Length> inputs;
      MONOFOLD_UNROLL
      for (int k = 0; k < Length; ++k) {
        inputs[k] = Job::input(
            [&]<int I>(Index<I> i) { return field(i, spans).element(shifts[I], row, k); });
      }
      Job::store(
          call.arrays, first_row + row,
          fold_run(call.arrays.parameters.template as<Op>(), inputs, Length, layout.first_index));
    }
  }

 private:
  static constexpr int kRows = Threads * RowsPerThread;

  template <class Read>
  struct Span {
    using T = typename Read::Stored;
    static constexpr int kRowBytes = Length * sizeof(T);
    static constexpr bool kAligned = Read::kAccess == Access::aligned;
    // Reading a row in the widest packets that divide it avoids bank conflicts.
    static constexpr int kPacket =
        kAligned ? min(kRowBytes & -kRowBytes, kVectorBytes) / static_cast<int>(sizeof(T)) : 1;
    static constexpr int kVectors = kRows * kRowBytes / kVectorBytes + (kAligned ? 0 : 1);

    Vector vectors[kVectors];

    // Returns how many bytes into the first vector the first row starts.
    MONOFOLD_DEVICE int start_copying(const Operand& array, int64_t first_row, int rows) {
      const char* start = array.data + first_row * kRowBytes;
      const int shift = kAligned ? 0 : misalignment(start);
      start -= shift;
      if (start >= array.lowest && start + sizeof(vectors) <= array.end) [[likely]] {
        MONOFOLD_UNROLL
        for (int first = 0; first < kVectors; first += Threads) {
          const int i = first + thread_index();
          if (first + Threads <= kVectors || i < kVectors) {
            start_copy(vectors + i, reinterpret_cast<const Vector*>(start) + i);
          }
        }
        return shift;
      }
      MONOFOLD_NO_UNROLL
      for (int i = thread_index(); i * kVectorBytes < shift + rows * kRowBytes; i += Threads) {
        const char* from = start + i * kVectorBytes;
        if (from >= array.lowest && from + kVectorBytes <= array.end) {
          start_copy(vectors + i, reinterpret_cast<const Vector*>(from));
        } else {
          vectors[i] = load_clipped(array, from);
        }
      }
      return shift;
    }

    MONOFOLD_DEVICE T element(int shift, int row, int k) const {
      const char* start = reinterpret_cast<const char*>(vectors) + shift + row * kRowBytes;
      return Packet<T, kPacket>::from_shared(start +
                                             k / kPacket * kPacket * sizeof(T))[k % kPacket];
    }
  };
};

}  // namespace monofold::detail::cuda
