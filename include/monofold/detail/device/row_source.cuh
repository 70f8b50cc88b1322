// Loads runs of neighbouring elements of one row into registers.
#pragma once

#include <monofold/core/tree.hpp>
#include <monofold/detail/device/exchange.cuh>
#include <monofold/detail/device/job.cuh>
#include <monofold/detail/device/scattered_run.cuh>

namespace monofold::detail::cuda {

// N elements that lie side by side. The tree is aligned with the row and vector loads with memory,
// so a shifted run loads one vector more, and moves its words into place when they have come.
template <class T, int N, bool Shifted>
class ContiguousRun {
 public:
  MONOFOLD_DEVICE void fetch(const Layout& /*layout*/, const Operand& array, const char* row,
                             int64_t first, int count) {
    const char* start = row + first * kSize;
    shift_ = Shifted ? misalignment(start) : 0;
    start -= shift_;
    const int bytes = count > 0 ? shift_ + count * kSize : 0;
    const bool inside = Shifted ? start >= array.lowest && start + kBytes <= array.end
                                : count == N || start + kBytes <= array.end;
    if (inside) [[likely]] {
      load(bytes, [&](int at) { return load_once(reinterpret_cast<const Vector*>(start + at)); });
    } else {
      load(bytes, [&](int at) { return load_clipped(array, start + at); });
    }
  }

  // From shared memory, where all the vectors that the run touches, and one more if shifted, exist.
  MONOFOLD_DEVICE void fetch_from_shared(const char* start, int shift) {
    shift_ = Shifted ? shift : 0;
    load(kBytes, [&](int at) { return *reinterpret_cast<const Vector*>(start - shift_ + at); });
  }
  MONOFOLD_DEVICE void fetch_from_shared(const char* start) {
    fetch_from_shared(start, misalignment(start));
  }

  // Likewise from an array. `shift` is the start's misalignment.
  MONOFOLD_DEVICE void fetch_inside(const char* start, int shift, bool is_wanted) {
    shift_ = shift;
    load(is_wanted ? kBytes : 0,
         [&](int at) { return load_cached(reinterpret_cast<const Vector*>(start - shift + at)); });
  }

  MONOFOLD_DEVICE void realign() {
    if constexpr (Shifted) {
      drop_words<2>((shift_ & 8) != 0);
      if constexpr (kSize < 8) drop_words<1>((shift_ & 4) != 0);
      if constexpr (kSize < 4) {
        MONOFOLD_UNROLL
        for (int i = 0; i + 4 < kWords; ++i) {
          const uint64_t pair = uint64_t{words_[i + 1]} << 32 | words_[i];
          words_[i] = static_cast<uint32_t>(pair >> (shift_ % 4 * 8));
        }
      }
    }
  }

  // Takes the elements from `first` on from another run. Both have been realigned.
  MONOFOLD_DEVICE void splice(const ContiguousRun& other, int first) {
    MONOFOLD_UNROLL
    for (int i = 0; i < N * kSize / 4; ++i) {
      const int kept_bytes = first * kSize - 4 * i;
      uint32_t theirs = kept_bytes >= 4 ? 0 : ~0U;
      if constexpr (kSize < 4) theirs <<= 8 * clamp(kept_bytes, 0, 3);
      words_[i] = (words_[i] & ~theirs) | (other.words_[i] & theirs);
    }
  }

  MONOFOLD_DEVICE T operator[](int i) const { return unpack<T>(words_, i); }
  MONOFOLD_DEVICE uint32_t word(int i) const { return words_[i]; }

 private:
  static constexpr int kSize = sizeof(T);
  static constexpr int kBytes = N * kSize + (Shifted ? kVectorBytes : 0);
  static constexpr int kWords = kBytes / 4;
  static_assert(kBytes % kVectorBytes == 0);

  template <class Load>
  MONOFOLD_DEVICE void load(int bytes, const Load& load_vector) {
    MONOFOLD_UNROLL
    for (int at = 0; at < kBytes; at += kVectorBytes) {
      const Vector vector = at < bytes ? load_vector(at) : Vector{};
      MONOFOLD_UNROLL
      for (int i = 0; i < 4; ++i) words_[at / 4 + i] = vector.words[i];
    }
  }

  template <int Count>
  MONOFOLD_DEVICE void drop_words(bool drop) {
    MONOFOLD_UNROLL
    for (int i = 0; i + Count < kWords; ++i) words_[i] = drop ? words_[i + Count] : words_[i];
  }

  uint32_t words_[kWords];
  int shift_;
};

// N elements of a sequence along several axes, the fastest of which has at least N side by side.
template <class T, int N>
class SplicedRun {
 public:
  MONOFOLD_DEVICE void fetch(const Layout& layout, const Operand& array, const char* row,
                             int64_t first, int count) {
    const Extents& axes = layout.folded;
    const int64_t span = first / axes.extents[0];
    const int64_t place = first - span * axes.extents[0];
    const auto start_of = [&](int64_t number) {
      return row + (axes.rank == 2 ? number * array.folded_strides[1]
                                   : axes.offset(number * axes.extents[0], array.folded_strides));
    };
    const auto room = static_cast<int>(min<int64_t>(axes.extents[0] - place, N));
    head_.fetch(layout, array, start_of(span), place, min(count, room));
    in_head_ = room < count ? room : N;
    if (in_head_ < N) tail_.fetch(layout, array, start_of(span + 1), -room, count);
  }

  MONOFOLD_DEVICE void realign() {
    head_.realign();
    if (in_head_ < N) {
      tail_.realign();
      head_.splice(tail_, in_head_);
    }
  }

  MONOFOLD_DEVICE T operator[](int i) const { return head_[i]; }

 private:
  ContiguousRun<T, N, true> head_;
  ContiguousRun<T, N, true> tail_{};
  int in_head_;
};

// One sequence of a job's inputs, as a source for fold_with_lanes.
template <class Job, int Run, bool Spliced = false, bool Exchanges = false>
class RowSource {
  template <class Read>
  using PlainRunOf = If<Read::kAccess == Access::aligned || Read::kAccess == Access::shifted,
                        ContiguousRun<typename Read::Stored, Run, Read::kAccess == Access::shifted>,
                        ScatteredRun<typename Read::Stored, Run, Read::kAccess == Access::nested>>;
  template <class Read>
  using RunOf = If<Spliced, SplicedRun<typename Read::Stored, Run>, PlainRunOf<Read>>;

 public:
  static constexpr int kRun = Run;
  static constexpr bool kExchanges = Exchanges;
  using Fetched = typename Job::template PerInput<RunOf>;

  MONOFOLD_DEVICE RowSource(const Arrays<Job::kOperands>& arrays, int64_t row)
      : arrays_(arrays), row_(row), first_index_(Job::first_index(arrays.layout, row)) {
    MONOFOLD_UNROLL
    for (int i = 0; i < Job::kInputs; ++i)
      rows_[i] = arrays.operands[i].sequence(arrays.layout, row);
  }

  MONOFOLD_DEVICE auto plain() const
    requires IsRescued<typename Job::Op>
  {
    return RowSource<PlainJob<Job>, Run, Spliced, Exchanges>(arrays_, row_);
  }

  MONOFOLD_DEVICE void prefetch(int64_t first, int count) const {
    for_each_index<Job::kInputs>([&]<int I>(Index<I>) {
      constexpr int kSize = sizeof(typename Job::template Stored<I>);
      if (!Spliced && Job::template kAccess<I> <= Access::shifted &&
          count * kSize >= 2 * kVectorBytes)
        prefetch_bytes(rows_[I] + first * kSize, count * kSize);
    });
  }

  MONOFOLD_DEVICE Fetched fetch(int64_t first, int count) const {
    Fetched runs;
    for_each_index<Job::kInputs>([&]<int I>(Index<I> i) {
      field(i, runs).fetch(arrays_.layout, arrays_.operands[I], rows_[I], first, count);
    });
    return runs;
  }

  MONOFOLD_DEVICE typename Job::State fold(Fetched runs, int64_t first, int count) const {
    for_each_index<Job::kInputs>([&](auto i) { field(i, runs).realign(); });
    return Job::template fold_elements<Run>(arrays_.parameters.template as<typename Job::Op>(),
                                            count, first_index_ + first,
                                            [&](auto i, int k) { return field(i, runs)[k]; });
  }

 private:
  const Arrays<Job::kOperands>& arrays_;
  int64_t row_;
  int64_t first_index_;
  const char* rows_[Job::kInputs];
};

}  // namespace monofold::detail::cuda
