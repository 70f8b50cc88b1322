// A block's tile of a scan (see ScanTilesTiling), and the way between its elements and the threads.
// An operand whose bit is set in `Staged` goes through shared memory, and the threads read and
// write the others where they lie. One whose bit is set in `Packed` moves in whole vectors.
// `Nested` sequences lie along more than two axes, outnumber an int, or are far from their
// neighbours.
#pragma once

#include <monofold/detail/device/job.cuh>
#include <monofold/detail/scan/lines.cuh>
#include <monofold/detail/scan/span.cuh>

namespace monofold::detail::cuda {

// A thread has `Length` rows of each of `Batch` sequences.
template <class Job, ScanScope Scope, int Length, int Batch, int Staged, int Packed, Staging How,
          bool Nested, bool Exclusive>
class ScanTile {
 public:
  using Arguments = KernelArguments<ScanTilesTiling, Job::kOperands>;
  template <int I>
  using Element = Bits<typename Job::template Stored<I>>;
  // What one instruction moves.
  template <int I>
  using Unit = If<(Packed >> I & 1) != 0, Vector, Element<I>>;
  template <int I>
  static constexpr int kUnitLength = sizeof(Unit<I>) / sizeof(Element<I>);

  MONOFOLD_DEVICE ScanTile(const Arguments& call, int block)
      : part(Scope >= ScanScope::persistent ? block / call.tiling.strips : 0),
        x(thread_index() % call.tiling.across),
        y(thread_index() / call.tiling.across),
        tiling_(call.tiling),
        arrays_(call.arrays) {
    const int strip = block - part * tiling_.strips.value();
    const int most = tiling_.across.value() * Batch;
    if constexpr (How == Staging::lines) {
      strip_in_slab_ = strip % tiling_.slab_strips;
      const int first_column = strip_in_slab_ * tiling_.strip_width;
      first_sequence_ = strip / tiling_.slab_strips * tiling_.width.value() + first_column;
      sequences_ = min(most, tiling_.width.value() - first_column);
    } else {
      first_sequence_ = static_cast<Sequence>(strip) * most;
      sequences_ =
          static_cast<int>(min<int64_t>(most, arrays_.layout.kept.count - first_sequence_));
    }
  }

  const int part;
  const int x;
  const int y;

  MONOFOLD_DEVICE static constexpr bool is_staged(int operand) {
    return (Staged >> operand & 1) != 0;
  }

  MONOFOLD_DEVICE bool is_idle() const { return x >= sequences_ || y >= tiling_.down; }
  MONOFOLD_DEVICE bool owns_sequence() const { return How != Staging::lines || x < owned(); }
  MONOFOLD_DEVICE bool has_member(int member) const {
    return y < tiling_.down && x + member * tiling_.across.value() < sequences_;
  }
  MONOFOLD_DEVICE int64_t sequence(int member = 0) const {
    return first_sequence_ + x + member * tiling_.across.value();
  }
  // Of this thread's first element.
  MONOFOLD_DEVICE int64_t position() const { return first_row() + y * Length; }

  // The block calls these three.
  MONOFOLD_DEVICE void start_loading() const {
    for_each_staged<0, Job::kInputs>(
        [&]<int I>(Index<I> i) { stage(i).start_loading(arrays_.operands[I]); });
  }

  MONOFOLD_DEVICE void prefetch() const {
    if (thread_index() != 0) return;
    for_each_staged<0, Job::kInputs>([&]<int I>(Index<I> i) {
      if constexpr (How == Staging::lines) {
        prefetch_share_of_part(arrays_.operands[I], rows(I), sizeof(Element<I>));
      } else {
        stage(i).prefetch();
      }
    });
  }

  MONOFOLD_DEVICE void store() const {
    for_each_staged<Job::kInputs, Job::kOperands>([&]<int I>(Index<I> i) {
      if constexpr (How == Staging::lines) {
        const bool overlaps = tiling_.strip_width < tiling_.across.value();
        stage(i).template store<Element<I>>(overlaps && strip_in_slab_ > 0,
                                            owned() * sizeof(Element<I>));
      } else {
        stage(i).template store<Element<I>>();
      }
    });
  }

  // Of operands that are read where they lie. The lanes that share a sector take its rows in turn.
  MONOFOLD_DEVICE void prefetch_runs() const {
    for_each_index<Job::kInputs>([&]<int I>(Index<I>) {
      if constexpr (!Job::template is_constant<I>()) {
        constexpr int kInSector = kSectorBytes / sizeof(Element<I>);
        const Operand& array = arrays_.operands[I];
        const int first = y * Length + (kUnitLength<I> > 1 ? 0 : x % kInSector);
        const char* start = address(array, x) + first * array.folded_strides[0];
        MONOFOLD_UNROLL
        for (int k = 0; k < Length; k += kInSector) {
          if (!is_idle() && first + k < rows(I))
            cuda::prefetch(start + k * array.folded_strides[0]);
        }
      }
    });
  }

  // Whether any of this thread's elements exist, from its element `first` on.
  MONOFOLD_DEVICE bool reaches(int first) const { return y * Length + first < rows(Job::kInputs); }

  // Returns read(member, first), which gives N of this thread's elements of one of its sequences,
  // from its element `first` on. Those that do not exist are zeros.
  template <int I, int N>
  MONOFOLD_DEVICE auto reader() const {
    using Whole = Unit<I>;
    constexpr int kWidth = kUnitLength<I>;
    constexpr int kUnits = N / kWidth;
    return [walk = accessor<I, kUnits>()](int member, int first) {
      Array<Whole, kUnits> units;
      walk(member, first, [&](int k, bool exists, const Whole* unit) {
        units[k] = Whole{};
        if constexpr (kWidth > 1) {
          if (exists) units[k] = is_staged(I) ? load_shared(unit) : load_cached(unit);
        } else {
          if (exists) units[k] = is_staged(I) || Nested ? *unit : load_with_neighbours(unit);
        }
      });
      if constexpr (kSame<Whole, Vector>) {
        Array<Element<I>, N> elements;
        MONOFOLD_UNROLL
        for (int k = 0; k < N; ++k)
          elements[k] = unpack<Element<I>>(units[k / kWidth].words, k % kWidth);
        return elements;
      } else {
        return units;
      }
    };
  }

  // Returns write(member, first, element), which stores those of element(0) to element(N - 1) that
  // exist.
  template <int I, int N>
  MONOFOLD_DEVICE auto writer() const {
    using Whole = Unit<I>;
    constexpr int kWidth = kUnitLength<I>;
    return [walk = accessor<I, N / kWidth>()](int member, int first, const auto& element) {
      walk(member, first, [&](int k, bool exists, Whole* unit) {
        Whole value{};
        if constexpr (kSame<Whole, Vector>) {
          MONOFOLD_UNROLL
          for (int i = 0; i < kWidth; ++i) pack(value.words, i, element(k * kWidth + i));
        } else {
          value = element(k);
        }
        if constexpr (is_staged(I) && kWidth > 1) {
          if (exists) store_shared(unit, value);
        } else if constexpr (kWidth > 1) {
          if (exists) store_once(unit, value);
        } else {
          if (exists) *unit = value;
        }
      });
    };
  }

 private:
  using Sequence = If<Nested, int64_t, int>;

  // Returns walk(member, first, visit), which calls visit(k, exists, address) for N units.
  template <int I, int N>
  MONOFOLD_DEVICE auto accessor() const {
    constexpr int kWidth = kUnitLength<I>;
    const Operand& array = arrays_.operands[I];
    const int row = Scope <= ScanScope::thread ? 0 : y * Length;
    const int across = tiling_.across.value();
    const int sequences = in_register(Scope <= ScanScope::thread && y > 0 ? 0 : sequences_ - x);
    const int mine = Scope == ScanScope::run ? rows(I) : in_register(rows(I) - row);
    const auto count_of = [=](int member) { return member * across < sequences ? mine : 0; };
    if constexpr (is_staged(I)) {
      constexpr bool kInLines = How == Staging::lines;
      const auto staged = stage(Index<I>{});
      const int stride = kWidth > 1 ? int{sizeof(Element<I>)}
                         : kInLines ? tiling_.stages[I].pitch
                                    : static_cast<int>(array.folded_strides[0]);
      const int column = kInLines ? x * int{sizeof(Element<I>)} : offset_of<int>(array, x);
      const int start = in_register(staged.anchor() + row * stride + column);
      // A span starts with a slab, and so does each member's share of it.
      const int step = Batch > 1 ? in_register(offset_of<int>(array, across)) : 0;
      return [=](int member, int first, const auto& visit) {
        const int count = count_of(member) - first;
        const int at = in_register(start + member * step + first * stride);
        const auto visit_some = [&](int some) {
          MONOFOLD_UNROLL
          for (int k = 0; k < N; ++k)
            visit(k, k * kWidth < some, staged.template at<Unit<I>>(at + k * kWidth * stride));
        };
        // Whole runs get a copy of the code in which no length is checked.
        const bool is_whole = Scope > ScanScope::thread && count >= N * kWidth;
        is_whole ? visit_some(N * kWidth) : visit_some(count);
      };
    } else {
      return [=, this, &array](int member, int first, const auto& visit) {
        const int count = count_of(member) - first;
        const int64_t stride = kWidth > 1 ? sizeof(Element<I>) : array.folded_strides[0];
        char* next = advanced(address(array, x + member * across), (row + first) * stride);
        const auto visit_some = [&](int some) {
          MONOFOLD_UNROLL
          for (int k = 0; k < N; ++k, next = advanced(next, kWidth * stride)) {
            visit(k, k * kWidth < some, reinterpret_cast<Unit<I>*>(next));
          }
        };
        const bool is_whole = Scope != ScanScope::thread && count >= N * kWidth;
        is_whole ? visit_some(N * kWidth) : visit_some(count);
      };
    }
  }

  template <int First, int End, class Visit>
  MONOFOLD_DEVICE static void for_each_staged(const Visit& visit) {
    for_each_index<End>([&]<int I>(Index<I> i) {
      if constexpr (I >= First && is_staged(I)) visit(i);
    });
  }

  // Prefetching line by line is slow. The strips of a part together are contiguous, so each block
  // prefetches an equal share of that span.
  MONOFOLD_DEVICE void prefetch_share_of_part(const Operand& array, int count, int size) const {
    const int strips = tiling_.slab_strips.value();
    const int64_t stride = array.folded_strides[0];
    if (strips > tiling_.prefetch_blocks || stride != int64_t{tiling_.width.value()} * size) return;
    const int share = count * static_cast<int>(stride) / tiling_.slab_strips;
    if (share < 2 * kVectorBytes) return;
    prefetch_bytes(address(array, -strip_in_slab_ * tiling_.strip_width) + strip_in_slab_ * share,
                   share);
  }

  // The columns that this strip owns. The last strip of a slab owns all that it scans.
  MONOFOLD_DEVICE int owned() const {
    return strip_in_slab_ + 1 == tiling_.slab_strips.value() ? sequences_ : tiling_.strip_width;
  }

  MONOFOLD_DEVICE int64_t first_row() const { return int64_t{part} * (tiling_.down * Length); }

  MONOFOLD_DEVICE int rows(int operand) const {
    const int unread = Exclusive && operand < Job::kInputs ? 1 : 0;
    if constexpr (Scope == ScanScope::run) return Length - unread;
    const int64_t left = arrays_.layout.folded.count - unread - first_row();
    return static_cast<int>(
        Scope >= ScanScope::persistent ? min<int64_t>(tiling_.down * Length, left) : left);
  }

  // In bytes, in 32 or 64 bits.
  template <class Offset>
  MONOFOLD_DEVICE Offset offset_of(const Operand& array, int sequence) const {
    const int slab = sequence / tiling_.width;
    const int column = sequence - slab * tiling_.width.value();
    return slab * static_cast<Offset>(array.kept_strides[1]) +
           column * static_cast<Offset>(array.kept_strides[0]);
  }

  // Of the first row of one of the tile's sequences.
  MONOFOLD_DEVICE char* address(const Operand& array, int sequence) const {
    const int64_t down = first_row() * array.folded_strides[0];
    if constexpr (Nested) {
      return array.sequence(arrays_.layout, first_sequence_ + sequence) + down;
    } else {
      return array.data + offset_of<int64_t>(array, first_sequence_ + sequence) + down;
    }
  }

  template <int I>
  MONOFOLD_DEVICE auto stage(Index<I> /*operand*/) const {
    constexpr int kSize = sizeof(Element<I>);
    const Operand& array = arrays_.operands[I];
    if constexpr (How == Staging::lines) {
      return StagedLines(tiling_.stages[I], address(array, 0), array.folded_strides[0], rows(I),
                         sequences_ * kSize);
    } else {
      const int down = (rows(I) - 1) * static_cast<int>(array.folded_strides[0]);
      const int bytes = offset_of<int>(array, sequences_ - 1) + max(down, -down) + kSize;
      return StagedSpan<How == Staging::swizzled>(tiling_.stages[I], address(array, 0),
                                                  min(down, 0), rows(I) > 0 ? bytes : 0);
    }
  }

  const ScanTilesTiling& tiling_;
  const Arrays<Job::kOperands>& arrays_;
  Sequence first_sequence_;
  int strip_in_slab_ = 0;
  int sequences_;
};

}  // namespace monofold::detail::cuda
