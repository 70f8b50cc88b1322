// Segments of the rows of a matrix with many columns. Threads stand side by side on the columns,
// and each walks down one piece by itself.
//
// Pieces of one grain's stride cut a long row from its very start, so no thread waits for one row's
// nodes before it has published another's.
#pragma once

#include <monofold/detail/segments/arrays.cuh>
#include <monofold/detail/segments/scan_piece.cuh>

namespace monofold::detail::cuda {

template <class Job, EntryOrder How, Task What>
class SegmentColumns {
  using Arrays = SegmentArrays<Job, How>;

 public:
  using Arguments = typename Arrays::Arguments;
  static constexpr int kMaxThreads = kSegmentColumnThreads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const CutRows& rows = call.tiling.pieces.rows;
    if (rows.may_have_long_rows && !kNormalizes) {
      take_node_tag(rows, call.scratch);
      sync_block();
    }
    const int64_t thread = int64_t{block_index()} * kMaxThreads + thread_index();
    const int64_t columns = call.arrays.layout.kept.count;
    const int64_t team = thread / columns;
    const int64_t piece = team / call.tiling.shares;
    if (piece >= rows.pieces) return;
    const SegmentColumns self(call, thread - team * columns);

    const Cut start = rows.cuts[piece];
    const Cut end = rows.cuts[piece + 1];
    const auto offset = [&](int64_t row) {
      return start.entry + ((rows.low_offsets[row] - start.entry) & 0xffff);
    };
    for (int64_t row = start.row + team % call.tiling.shares; row <= end.row;
         row += call.tiling.shares) {
      const int64_t row_start = row == start.row ? start.row_start : offset(row);
      const int64_t last = row == end.row     ? end.entry
                           : row == start.row ? start.row_end
                                              : offset(row + 1);
      const int64_t row_end = row == end.row ? end.row_end : last;
      int64_t first = max(row_start, start.entry);
      if (row == end.row && first == last) break;
      do {
        self.take(
            {row, row_start, row_end, first, static_cast<int>(min<int64_t>(kGrain, last - first))});
        first += kGrain;
      } while (first < last);
    }
  }

 private:
  using State = typename Job::State;
  using Run = Array<typename Job::Input, kPieceRun>;
  static constexpr bool kNormalizes = What == Task::softmax || What == Task::log_softmax;
  static constexpr int kGrainHeight = floor_log2(kGrain / kPieceRun);

  // A grain of a long row, or the whole of another.
  struct Grain {
    int64_t row;
    int64_t row_start;
    int64_t row_end;
    int64_t first;
    int length;

    MONOFOLD_DEVICE bool is_whole() const { return row_end - row_start <= kGrain; }
    MONOFOLD_DEVICE bool is_last() const { return first + length == row_end; }
    MONOFOLD_DEVICE int64_t number() const { return (first - row_start) >> floor_log2(kGrain); }
  };

  MONOFOLD_DEVICE SegmentColumns(const Arguments& call, int64_t column)
      : call_(call), arrays_(call, column), column_(column) {}

  MONOFOLD_DEVICE void take(const Grain& grain) const {
    if constexpr (is_scan(What)) {
      scan(grain);
    } else if constexpr (kNormalizes) {
      normalize(grain);
    } else if (What == Task::reduce || !grain.is_whole()) {
      State total = fold(grain);
      if (!grain.is_whole()) total = link(grain, total, grain.is_last(), [](int, const State&) {});
      if (!grain.is_last()) return;
      if constexpr (What == Task::reduce) {
        arrays_.write_total(grain.row, total, grain.row_end - grain.row_start);
      } else {
        arrays_.kept_total(grain.row_start, column_) = total;
      }
    }
  }

  // 1 <= count. The last entry stands in for any that are missing, so that no load is conditional.
  MONOFOLD_DEVICE Run load(int64_t first, int count) const {
    Array<typename Arrays::Fetched, kPieceRun> fetched;
    const Arrays mine = arrays_.around(first);
    MONOFOLD_UNROLL
    for (int i = 0; i < kPieceRun; ++i) {
      fetched[i] = mine.fetch(arrays_.position_after(first, min(i, count - 1)));
    }
    Run run;
    MONOFOLD_UNROLL
    for (int i = 0; i < kPieceRun; ++i) run[i] = Arrays::input(fetched[i]);
    return run;
  }

  MONOFOLD_DEVICE State fold(const Grain& grain) const {
    if (grain.length == 0) return arrays_.identity();
    return fold_in_turn<kGrainHeight>(arrays_, ceil_div(grain.length, kPieceRun), [&](int run) {
      const int64_t first = grain.first + run * kPieceRun;
      const int count = min(grain.length - run * kPieceRun, kPieceRun);
      return fold_run(arrays_, load(first, count), count, first);
    });
  }

  // Publishes the grain's node. With `wants_siblings`, it goes on to return the total so far. Calls
  // visit(height, sibling) for each that it waits for.
  template <class Visit>
  MONOFOLD_DEVICE State link(const Grain& grain, State total, bool wants_siblings,
                             const Visit& visit) const {
    const PublishedNodes<State> nodes(call_.scratch, grain.row_start,
                                      call_.arrays.layout.kept.count, column_);
    const int64_t number = grain.number();
    const int own_height = count_trailing_ones(number);
    if (own_height == 0) nodes.publish(number, total);
    for_each_node_before(number, [&](int64_t node, int height) {
      if (height >= own_height && !wants_siblings) return;
      const State sibling = nodes.await(node);
      visit(height, sibling);
      total = arrays_.combine(sibling, total);
      if (height + 1 == own_height) nodes.publish(number, total);
    });
    return total;
  }

  MONOFOLD_DEVICE void scan(const Grain& grain) const {
    // The subtrees before a run, by their height above it.
    State before[kGrainHeight + kWarpSize];
    if (!grain.is_whole()) {
      link(grain, fold(grain), true,
           [&](int height, const State& sibling) { before[kGrainHeight + height] = sibling; });
    }
    if (What == Task::longer_scan && grain.first == grain.row_start) {
      arrays_.write_result(arrays_.longer_position(grain.row, grain.first), arrays_.identity(), 0);
    }

    MONOFOLD_NO_UNROLL
    for (int done = 0; done < grain.length; done += kPieceRun) {
      const int64_t first = grain.first + done;
      const int64_t rank = first - grain.row_start;
      const int count = grain.length - done;
      const auto scanned = scan_run(arrays_, load(first, count), first);
      Prefixes<Arrays, kPieceRun, What == Task::exclusive_scan> prefixes(arrays_, scanned);
      State total = scanned[kPieceRun - 1];
      const int own_height = count_trailing_ones(rank / kPieceRun);
      for_each_node_before(rank / kPieceRun, [&](int64_t /*node*/, int height) {
        const State sibling = before[height];
        prefixes.take_in(sibling);
        if (height < own_height) total = arrays_.combine(sibling, total);
      });
      if (count > kPieceRun) before[own_height] = total;

      MONOFOLD_UNROLL
      for (int i = 0; i < kPieceRun; ++i) {
        if (i >= count) break;
        arrays_.write_result(What == Task::longer_scan
                                 ? arrays_.longer_position(grain.row, first + i + 1)
                                 : arrays_.position(first + i),
                             prefixes.states()[i], prefixes.count_at(rank) + i);
      }
    }
  }

  MONOFOLD_DEVICE void normalize(const Grain& grain) const {
    const auto normalizer = FormOf<What>::normalizer(
        grain.is_whole() ? fold(grain) : arrays_.kept_total(grain.row_start, column_));
    MONOFOLD_NO_UNROLL
    for (int done = 0; done < grain.length; done += kPieceRun) {
      const Run run = load(grain.first + done, grain.length - done);
      MONOFOLD_UNROLL
      for (int i = 0; i < kPieceRun; ++i) {
        if (done + i >= grain.length) break;
        arrays_.write(Index<1>{}, arrays_.position(grain.first + done + i),
                      convert_result<typename Job::template Stored<1>>(
                          FormOf<What>::apply(normalizer, run[i])));
      }
    }
  }

  const Arguments& call_;
  Arrays arrays_;
  int64_t column_;
};

}  // namespace monofold::detail::cuda
