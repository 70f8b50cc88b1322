// One column, or `Width` neighbouring ones, of the arrays of a segmented call, by entry and by
// segment.
#pragma once

#include <monofold/detail/device/job.cuh>
#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/segments/tilings.hpp>
#include <monofold/ops/parts/softmax.hpp>

namespace monofold::detail::cuda {

MONOFOLD_INLINE constexpr bool is_scan(Task task) {
  return task == Task::scan || task == Task::exclusive_scan || task == Task::longer_scan;
}

template <Task What>
using FormOf = If<What == Task::log_softmax, LogSoftmax, Softmax>;

template <class Job, EntryOrder How, int Width = 1>
class SegmentArrays {
  template <class Read>
  using Element = Packet<typename Read::Stored, Width>;

 public:
  using Arguments = KernelArguments<SegmentTiling, Job::kOperands>;
  using State = typename Job::State;
  using Input = typename Job::Input;
  using Fetched = typename Job::template PerInput<Element>;
  static constexpr bool kInOrder = How < EntryOrder::listed;
  using Position = If<How == EntryOrder::listed, uint32_t, int64_t>;
  static constexpr bool kHasOwnStart = HasOwnStart<typename Job::Op>;

  // This class wraps the operator, and turns an entry's number into its position in the arrays.
  static constexpr bool kAnyOrder = AnyOrder<typename Job::Op>;
  MONOFOLD_DEVICE State identity() const { return op().identity(); }

  MONOFOLD_DEVICE State lift(const Input& x, int64_t entry) const {
    if constexpr (!kInOrder || kHasOwnStart) entry = clamp<int64_t>(entry, 0, rows().entries - 1);
    const int64_t index = position(entry);
    return detail::lift(op(), x, kHasOwnStart ? call_.tiling.starts[index] ^ 1 : index);
  }

  MONOFOLD_DEVICE State combine(const State& earlier, const State& later) const {
    return op().combine(earlier, later);
  }

  template <int N>
    requires(How == EntryOrder::forward && !kHasOwnStart &&
             requires(typename Job::Op own, Array<Input, N> run) { own.fold_run(run, 1, 0); })
  MONOFOLD_DEVICE State fold_run(const Array<Input, N>& run, int count, int64_t entry) const {
    return op().fold_run(run, count, entry);
  }

  MONOFOLD_DEVICE SegmentArrays(const Arguments& call, int64_t column) : call_(call) {
    MONOFOLD_UNROLL
    for (int i = 0; i < Job::kOperands; ++i) starts_[i] = call.arrays.operands[i].data;
    if (column == 0) return;
    MONOFOLD_UNROLL
    for (int i = 0; i < Job::kOperands; ++i) {
      starts_[i] = call.arrays.operands[i].sequence(call.arrays.layout, column);
    }
  }

  MONOFOLD_DEVICE int64_t position(int64_t entry) const {
    if (is_mirrored()) entry = rows().entries - 1 - entry;
    const void* order = call_.tiling.order;
    if (How == EntryOrder::listed) return static_cast<const uint32_t*>(order)[entry];
    if (kInOrder || order == nullptr) return entry;
    if (call_.tiling.order_bytes == 4) return static_cast<const uint32_t*>(order)[entry];
    return static_cast<const int64_t*>(order)[entry];
  }

  // The same arrays, in which entry + i is at position_after(entry, i). Addresses are then found
  // once, and not for each of a thread's entries.
  MONOFOLD_DEVICE SegmentArrays around(int64_t entry) const {
    SegmentArrays moved = *this;
    for_each_index<Job::kOperands>([&]<int I>(Index<I>) {
      if constexpr (kInOrder)
        moved.starts_[I] = advanced(starts_[I], position(entry) * stride<I>());
    });
    return moved;
  }

  MONOFOLD_DEVICE Position position_after(int64_t entry, int i) const {
    return static_cast<Position>(!kInOrder ? position(entry + i) : is_mirrored() ? -i : i);
  }

  // With include_initial, each row has one more result: the position of the one in `row` that
  // follows `entries` entries, counted from the first row.
  MONOFOLD_DEVICE int64_t longer_position(int64_t row, int64_t entries) const {
    return is_mirrored() ? rows().entries + rows().rows - 1 - (row + entries) : row + entries;
  }

  template <bool Once = true>
  MONOFOLD_DEVICE Fetched fetch(int64_t position) const {
    Fetched fetched;
    for_each_index<Job::kInputs>([&]<int I>(Index<I> i) {
      using Own = Field<I, Fetched>;
      field(i, fetched) = Once ? Own::from_global(address<I>(position))
                               : *reinterpret_cast<const Own*>(address<I>(position));
    });
    return fetched;
  }

  MONOFOLD_DEVICE static Input input(const Fetched& fetched, int column = 0) {
    return Job::input([&](auto i) { return field(i, fetched)[column]; });
  }

  MONOFOLD_DEVICE void prefetch_position(int64_t entry) const {
    if (call_.tiling.order == nullptr) return;
    if (is_mirrored()) entry = rows().entries - 1 - entry;
    cuda::prefetch(static_cast<const char*>(call_.tiling.order) + entry * call_.tiling.order_bytes);
  }

  MONOFOLD_DEVICE void prefetch(int64_t first_entry, int count) const {
    for_each_index<Job::kInputs>([&]<int I>(Index<I>) {
      if constexpr (kInOrder && Job::template kAccess<I> == Access::shifted) {
        prefetch_bytes(address<I>(position(first_entry + (is_mirrored() ? count - 1 : 0))),
                       count * static_cast<int>(sizeof(Stored<I>)));
      }
    });
  }

  // I counts the inputs too.
  template <int I>
  MONOFOLD_DEVICE int64_t stride() const {
    if constexpr (I < Job::kInputs) {
      if constexpr (Job::template kAccess<I> == Access::shifted) return sizeof(Stored<I>);
    }
    return call_.arrays.operands[I].folded_strides[0];
  }

  template <int I, class T>
  MONOFOLD_DEVICE void write(Index<I> /*operand*/, int64_t position, T value,
                             int64_t stride) const {
    *reinterpret_cast<T*>(starts_[I] + position * stride) = value;
  }

  template <int I, class T>
  MONOFOLD_DEVICE void write(Index<I> operand, int64_t position, T value) const {
    write(operand, position, value, stride<I>());
  }

  template <int I, class T>
  MONOFOLD_DEVICE void write_packet(Index<I> /*operand*/, int64_t position,
                                    const Array<T, Width>& values) const {
    store_packet(address<I>(position), values);
  }

  // With `takes_empty`, the caller's results for an empty segment stand in for the states'.
  MONOFOLD_DEVICE void write_results(int64_t position, const Array<State, Width>& states,
                                     int64_t count, bool takes_empty = false) const {
    typename Job::template OutputArrays<Width> results;
    MONOFOLD_UNROLL
    for (int j = 0; j < Width; ++j) {
      Job::output(op(), states[j], count, [&]<int I, class T>(Index<I>, T value) {
        const T empty = *reinterpret_cast<const T*>(call_.tiling.empty.bytes[I - Job::kInputs]);
        field(Index<I - Job::kInputs>{}, results)[j] = takes_empty ? empty : value;
      });
    }
    for_each_index<Job::kOutputs>([&]<int I>(Index<I> i) {
      write_packet(Index<Job::kInputs + I>{}, position, field(i, results));
    });
  }

  MONOFOLD_DEVICE void write_totals(int64_t row, const Array<State, Width>& totals,
                                    int64_t length) const {
    write_results(row, totals, length, length == 0 && call_.tiling.empty.chosen);
  }

  // Where one launch leaves a long row's total for the next.
  MONOFOLD_DEVICE State& kept_total(int64_t row_start, int64_t column) const {
    const int64_t columns = call_.arrays.layout.kept.count;
    return static_cast<State*>(call_.scratch.plain)[row_start / kSubrowLength * columns + column];
  }

  MONOFOLD_DEVICE const typename Job::Op& op() const {
    return call_.arrays.parameters.template as<typename Job::Op>();
  }

 private:
  template <int I>
  using Stored = typename Job::template Stored<I>;

  MONOFOLD_DEVICE bool is_mirrored() const {
    return How != EntryOrder::any ? How == EntryOrder::backward : call_.tiling.is_mirrored;
  }

  MONOFOLD_DEVICE const CutRows& rows() const { return call_.tiling.ragged.rows; }

  template <int I>
  MONOFOLD_DEVICE char* address(int64_t position) const {
    return starts_[I] + position * stride<I>();
  }

  const Arguments& call_;
  char* starts_[Job::kOperands];
};

}  // namespace monofold::detail::cuda
