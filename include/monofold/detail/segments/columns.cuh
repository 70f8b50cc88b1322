// Segments of the rows of a matrix with many columns. A lane takes `Width` neighbouring columns.
#pragma once

#include <monofold/detail/device/side_by_side.cuh>
#include <monofold/detail/segments/arrays.cuh>
#include <monofold/detail/segments/scan_tile.cuh>
#include <monofold/detail/segments/strips.cuh>

namespace monofold::detail::cuda {

template <class Job, EntryOrder How, Task What, int Width, int Run, int Blocks>
class SegmentColumns {
  using Arrays = SegmentArrays<Job, How, Width>;
  using Subrow = SubrowOf<Run>;

 public:
  using Arguments = typename Arrays::Arguments;
  static constexpr int kMaxThreads = kStripThreads;
  static constexpr int kMinBlocks = Blocks;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const Strip<Run> strip(call.tiling.ragged.rows, call.tiling.strips, call.scratch, !kNormalizes);
    const SegmentColumns self(call, strip);
    if constexpr (!Arrays::kInOrder) {
      constexpr int kApart = 2 * kSubrowLength / kWarpSize;
      if (lane_index() * kApart < strip.entries()) {
        self.arrays_.prefetch_position(strip.first_entry() + lane_index() * kApart);
      }
    }
    strip.for_each_subrow([&](const Subrow& subrow) {
      if constexpr (is_scan(What)) {
        self.scan(subrow);
      } else if constexpr (kNormalizes) {
        self.normalize(subrow);
      } else if (What == Task::reduce || !subrow.is_whole()) {
        self.reduce(subrow);
      }
    });
  }

 private:
  using Op = SideBySide<Arrays, Width>;
  using State = typename Op::State;
  using Loaded = Array<typename Arrays::Fetched, Run>;
  using Places = Array<typename Arrays::Position, Run>;
  static constexpr bool kNormalizes = What == Task::softmax || What == Task::log_softmax;

  MONOFOLD_DEVICE SegmentColumns(const Arguments& call, const Strip<Run>& strip)
      : strip_(strip), arrays_(call, strip.packet() * Width) {}

  MONOFOLD_DEVICE Op op() const { return {arrays_}; }

  // These count from arrays_.around(first).
  MONOFOLD_DEVICE Places places_of(int64_t first, int count) const {
    Places places{};
    if (Arrays::kInOrder) count = Run;
    for_each_in_run<Run>(count, [&](int i) { places[i] = arrays_.position_after(first, i); });
    return places;
  }

  MONOFOLD_DEVICE Loaded load(int64_t first, int count, const Places& places) const {
    const Arrays mine = arrays_.around(first);
    Loaded run{};
    for_each_in_run<Run>(
        count, [&](int i) { run[i] = mine.template fetch<What == Task::reduce>(places[i]); });
    return run;
  }

  MONOFOLD_DEVICE State fold_entries(int64_t first, int count) const {
    const Loaded run = load(first, count, places_of(first, count));
    if constexpr (Width == 1) {
      Array<typename Job::Input, Run> inputs;
      MONOFOLD_UNROLL
      for (int i = 0; i < Run; ++i) inputs[i] = Arrays::input(run[i]);
      return {{fold_run(arrays_, inputs, count, first)}};
    } else {
      return fold_unrolled<Run>(op(), count, [&](int i) { return lift(run[i], first + i); });
    }
  }

  MONOFOLD_DEVICE State lift(const typename Arrays::Fetched& fetched, int64_t entry) const {
    State state;
    MONOFOLD_UNROLL
    for (int j = 0; j < Width; ++j) state[j] = arrays_.lift(Arrays::input(fetched, j), entry);
    return state;
  }

  MONOFOLD_DEVICE State fold(const Subrow& subrow) const {
    return strip_.fold(op(), subrow,
                       [&](int64_t first, int count) { return fold_entries(first, count); });
  }

  MONOFOLD_DEVICE typename Job::State& kept_total(const Subrow& subrow, int j) const {
    return arrays_.kept_total(subrow.row_start(), strip_.packet() * Width + j);
  }

  MONOFOLD_DEVICE void reduce(const Subrow& subrow) const {
    strip_.reduce(
        op(), subrow, [&](int64_t first, int count) { return fold_entries(first, count); },
        [&](const State& total) {
          if constexpr (What == Task::reduce) {
            arrays_.write_totals(subrow.row, total, subrow.behind() + subrow.length);
          } else {
            MONOFOLD_UNROLL
            for (int j = 0; j < Width; ++j) kept_total(subrow, j) = total[j];
          }
        });
  }

  MONOFOLD_DEVICE void scan(const Subrow& subrow) const {
    constexpr int kSubrowHeight = floor_log2(kSubrowLength / Run);
    const Op wide = op();
    // The subtrees before a step, by their height above a run.
    State before[kSubrowHeight + kWarpSize];
    if (!subrow.is_whole()) {
      strip_.link(wide, subrow, fold(subrow), true, [&](int height, const State& sibling) {
        before[kSubrowHeight + height] = sibling;
      });
    }
    if (What == Task::longer_scan && subrow.number == 0 && subrow.group == 0 &&
        strip_.has_packet()) {
      arrays_.write_results(arrays_.longer_position(subrow.row, subrow.first), wide.identity(), 0);
    }

    MONOFOLD_NO_UNROLL
    for (int step = 0; step < subrow.steps(); ++step) {
      const int rank = subrow.rank(step);
      const int count = min(subrow.length - rank, Run);
      // A group that has no entry repeats the first.
      const int64_t first = subrow.first + (count > 0 ? rank : 0);
      const Places places = places_of(first, max(count, 1));
      const Loaded run = load(first, max(count, 1), places);
      Array<State, Run> scanned;
      MONOFOLD_UNROLL
      for (int i = 0; i < Run; ++i) scanned[i] = lift(run[i], first + i);
      scan_in_registers(wide, scanned);

      Prefixes<Op, Run, What == Task::exclusive_scan> prefixes(wide, scanned);
      State total = scanned[Run - 1];
      MONOFOLD_NO_UNROLL
      for (int level = 0; level < subrow.depth; ++level) {
        const State other = shuffle_xor(total, strip_.lanes() << level);
        const bool is_on_right = (subrow.group >> level & 1) != 0;
        if (is_on_right) prefixes.take_in(other);
        total = wide.combine(is_on_right ? other : total, is_on_right ? total : other);
      }
      const int64_t steps = (subrow.behind() >> (floor_log2(Run) + subrow.depth)) + step;
      const int own_height = count_trailing_ones(steps);
      for_each_node_before(steps, [&](int64_t /*node*/, int height) {
        const State sibling = before[subrow.depth + height];
        prefixes.take_in(sibling);
        if (height < own_height) total = wide.combine(sibling, total);
      });
      if (step + 1 < subrow.steps()) before[subrow.depth + own_height] = total;

      if (count <= 0 || !strip_.has_packet()) continue;
      const Arrays mine = What == Task::longer_scan ? arrays_ : arrays_.around(first);
      for_each_in_run<Run>(count, [&](int i) {
        mine.write_results(What == Task::longer_scan
                               ? arrays_.longer_position(subrow.row, first + i + 1)
                               : places[i],
                           prefixes.states()[i], prefixes.count_at(subrow.behind() + rank) + i);
      });
    }
  }

  MONOFOLD_DEVICE void normalize(const Subrow& subrow) const {
    State total;
    if (subrow.is_whole()) {
      total = fold(subrow);
      if (subrow.depth > 0) total = shuffle(total, lane_index() & (strip_.lanes() - 1));
    } else {
      MONOFOLD_UNROLL
      for (int j = 0; j < Width; ++j) total[j] = kept_total(subrow, j);
    }
    if (!strip_.has_packet()) return;
    Array<decltype(FormOf<What>::normalizer(total[0])), Width> normalizers;
    MONOFOLD_UNROLL
    for (int j = 0; j < Width; ++j) normalizers[j] = FormOf<What>::normalizer(total[j]);

    MONOFOLD_NO_UNROLL
    for (int step = 0; subrow.rank(step) < subrow.length; ++step) {
      using Result = typename Job::template Stored<1>;
      const int64_t first = subrow.first + subrow.rank(step);
      const int count = min(subrow.length - subrow.rank(step), Run);
      const Places places = places_of(first, count);
      const Loaded run = load(first, count, places);
      const Arrays mine = arrays_.around(first);
      for_each_in_run<Run>(count, [&](int i) {
        Array<Result, Width> results;
        MONOFOLD_UNROLL
        for (int j = 0; j < Width; ++j) {
          results[j] =
              convert_result<Result>(FormOf<What>::apply(normalizers[j], Arrays::input(run[i], j)));
        }
        mine.write_packet(Index<1>{}, places[i], results);
      });
    }
  }

  const Strip<Run>& strip_;
  Arrays arrays_;
};

}  // namespace monofold::detail::cuda
