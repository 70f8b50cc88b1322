// Segments of the rows of a matrix with many columns. Neighbouring threads take neighbouring
// columns, and each thread takes one partition serially.
//
// Partitions are one subrow apart, so a long row is cut from its very start. No thread therefore
// waits for one row's nodes before it has published another's.
#pragma once

#include <monofold/detail/segments/arrays.cuh>
#include <monofold/detail/segments/scan_tile.cuh>

namespace monofold::detail::cuda {

template <class Job, EntryOrder How, Task What>
class SegmentColumns {
  using Arrays = SegmentArrays<Job, How>;

 public:
  using Arguments = typename Arrays::Arguments;
  static constexpr int kMaxThreads = kSegmentColumnThreads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const CutRows& rows = call.tiling.ragged.rows;
    if (rows.may_have_long_rows && !kNormalizes) {
      take_node_tag(rows, call.scratch);
      sync_block();
    }
    const int64_t thread = int64_t{block_index()} * kMaxThreads + thread_index();
    const int64_t columns = call.arrays.layout.kept.count;
    const int64_t group = thread / columns;
    const int64_t partition = group / call.tiling.shares;
    if (partition >= rows.partitions) return;
    const SegmentColumns self(call, thread - group * columns);

    const Cut start = rows.cuts[partition];
    const Cut end = rows.cuts[partition + 1];
    const auto offset = [&](int64_t row) {
      return start.entry + ((rows.low_offsets[row] - start.entry) & 0xffff);
    };
    for (int64_t row = start.row + group % call.tiling.shares; row <= end.row;
         row += call.tiling.shares) {
      const int64_t row_start = row == start.row ? start.row_start : offset(row);
      const int64_t last = row == end.row     ? end.entry
                           : row == start.row ? start.row_end
                                              : offset(row + 1);
      const int64_t row_end = row == end.row ? end.row_end : last;
      int64_t first = max(row_start, start.entry);
      if (row == end.row && first == last) break;
      do {
        self.take({row, row_start, row_end, first,
                   static_cast<int>(min<int64_t>(kSubrowLength, last - first))});
        first += kSubrowLength;
      } while (first < last);
    }
  }

 private:
  using State = typename Job::State;
  using Run = Array<typename Job::Input, kRaggedRun>;
  static constexpr bool kNormalizes = What == Task::softmax || What == Task::log_softmax;
  static constexpr int kSubrowHeight = floor_log2(kSubrowLength / kRaggedRun);

  // A subrow of a long row, or the whole of another.
  struct Subrow {
    int64_t row;
    int64_t row_start;
    int64_t row_end;
    int64_t first;
    int length;

    MONOFOLD_DEVICE bool is_whole() const { return row_end - row_start <= kSubrowLength; }
    MONOFOLD_DEVICE bool is_last() const { return first + length == row_end; }
    MONOFOLD_DEVICE int64_t number() const {
      return (first - row_start) >> floor_log2(kSubrowLength);
    }
  };

  MONOFOLD_DEVICE SegmentColumns(const Arguments& call, int64_t column)
      : call_(call), arrays_(call, column), column_(column) {}

  MONOFOLD_DEVICE void take(const Subrow& subrow) const {
    if constexpr (is_scan(What)) {
      scan(subrow);
    } else if constexpr (kNormalizes) {
      normalize(subrow);
    } else if (What == Task::reduce || !subrow.is_whole()) {
      State total = fold(subrow);
      if (!subrow.is_whole())
        total = link(subrow, total, subrow.is_last(), [](int, const State&) {});
      if (!subrow.is_last()) return;
      if constexpr (What == Task::reduce) {
        arrays_.write_total(subrow.row, total, subrow.row_end - subrow.row_start);
      } else {
        arrays_.kept_total(subrow.row_start, column_) = total;
      }
    }
  }

  // 1 <= count. The last entry stands in for any that are missing, so that no load is conditional.
  MONOFOLD_DEVICE Run load(int64_t first, int count) const {
    Array<typename Arrays::Fetched, kRaggedRun> fetched;
    const Arrays mine = arrays_.around(first);
    MONOFOLD_UNROLL
    for (int i = 0; i < kRaggedRun; ++i) {
      fetched[i] = mine.fetch(arrays_.position_after(first, min(i, count - 1)));
    }
    Run run;
    MONOFOLD_UNROLL
    for (int i = 0; i < kRaggedRun; ++i) run[i] = Arrays::input(fetched[i]);
    return run;
  }

  MONOFOLD_DEVICE State fold(const Subrow& subrow) const {
    if (subrow.length == 0) return arrays_.identity();
    return fold_in_turn<kSubrowHeight>(arrays_, ceil_div(subrow.length, kRaggedRun), [&](int run) {
      const int64_t first = subrow.first + run * kRaggedRun;
      const int count = min(subrow.length - run * kRaggedRun, kRaggedRun);
      return fold_run(arrays_, load(first, count), count, first);
    });
  }

  // Publishes the subrow's node. With `wants_siblings`, it goes on to return the total so far.
  // Calls visit(height, sibling) for each that it waits for.
  template <class Visit>
  MONOFOLD_DEVICE State link(const Subrow& subrow, State total, bool wants_siblings,
                             const Visit& visit) const {
    const PublishedNodes<State> nodes(call_.scratch, subrow.row_start,
                                      call_.arrays.layout.kept.count, column_);
    const int64_t number = subrow.number();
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

  MONOFOLD_DEVICE void scan(const Subrow& subrow) const {
    // The subtrees before a run, by their height above it.
    State before[kSubrowHeight + kWarpSize];
    if (!subrow.is_whole()) {
      link(subrow, fold(subrow), true,
           [&](int height, const State& sibling) { before[kSubrowHeight + height] = sibling; });
    }
    if (What == Task::longer_scan && subrow.first == subrow.row_start) {
      arrays_.write_result(arrays_.longer_position(subrow.row, subrow.first), arrays_.identity(),
                           0);
    }

    MONOFOLD_NO_UNROLL
    for (int done = 0; done < subrow.length; done += kRaggedRun) {
      const int64_t first = subrow.first + done;
      const int64_t rank = first - subrow.row_start;
      const int count = subrow.length - done;
      const auto scanned = scan_run(arrays_, load(first, count), first);
      Prefixes<Arrays, kRaggedRun, What == Task::exclusive_scan> prefixes(arrays_, scanned);
      State total = scanned[kRaggedRun - 1];
      const int own_height = count_trailing_ones(rank / kRaggedRun);
      for_each_node_before(rank / kRaggedRun, [&](int64_t /*node*/, int height) {
        const State sibling = before[height];
        prefixes.take_in(sibling);
        if (height < own_height) total = arrays_.combine(sibling, total);
      });
      if (count > kRaggedRun) before[own_height] = total;

      MONOFOLD_UNROLL
      for (int i = 0; i < kRaggedRun; ++i) {
        if (i >= count) break;
        arrays_.write_result(What == Task::longer_scan
                                 ? arrays_.longer_position(subrow.row, first + i + 1)
                                 : arrays_.position(first + i),
                             prefixes.states()[i], prefixes.count_at(rank) + i);
      }
    }
  }

  MONOFOLD_DEVICE void normalize(const Subrow& subrow) const {
    const auto normalizer = FormOf<What>::normalizer(
        subrow.is_whole() ? fold(subrow) : arrays_.kept_total(subrow.row_start, column_));
    MONOFOLD_NO_UNROLL
    for (int done = 0; done < subrow.length; done += kRaggedRun) {
      const Run run = load(subrow.first + done, subrow.length - done);
      MONOFOLD_UNROLL
      for (int i = 0; i < kRaggedRun; ++i) {
        if (done + i >= subrow.length) break;
        arrays_.write(Index<1>{}, arrays_.position(subrow.first + done + i),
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
