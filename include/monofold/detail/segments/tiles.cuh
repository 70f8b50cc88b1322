// Segments of a vector, or of each of a few columns. A block stages a tile with coalesced loads,
// whatever the lengths of its segments. Results for each entry leave the same way.
#pragma once

#include <monofold/detail/segments/arrays.cuh>
#include <monofold/detail/segments/scan_tile.cuh>

namespace monofold::detail::cuda {

// With `Direct`, results are written by whoever computes them, and not staged.
template <class Job, EntryOrder How, Task What, bool Direct, int Threads, int Items, int Blocks>
class SegmentTiles {
  using Arrays = SegmentArrays<Job, How>;

 public:
  using Arguments = typename Arrays::Arguments;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = clamp(kThreadsPerMultiprocessor / Threads, 1, Blocks);
  static constexpr bool kAwaitsByItself = true;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const RaggedTiling& tiling = call.tiling.ragged;
    const auto block = static_cast<int>(block_index());
    const int number = block / tiling.columns;
    const int column = block % tiling.columns;
    const int columns = tiling.columns.value();
    const Arrays arrays(call, column);
    if (!tiling.rows.is_complete) await_previous_kernel();
    const Staged tile(tiling, number);
    await_previous_kernel();
    if (What == Task::keep_totals && !tile.has_cut_rows()) {
      take_node_tag(tiling.rows, call.scratch);
      return wait_for_copies();
    }

    const int64_t entry = tile.thread_entry();
    const Arrays mine = arrays.around(entry);
    const auto position = [&](int turn) { return arrays.position_after(entry, turn * Threads); };
    const auto positions = tile.load_each(position);
    const auto fetched = tile.load_each(
        [&](int turn) { return mine.fetch(Arrays::kInOrder ? position(turn) : positions[turn]); });
    if constexpr (!kNormalizes) take_node_tag(tiling.rows, call.scratch);
    prefetch_later_tile(tiling, number, [&](uint32_t /*tile*/, int64_t first, int count) {
      arrays.prefetch(first, count);
    });
    tile.stage([&](int turn) { return Arrays::input(fetched[turn]); });

    if constexpr (What == Task::reduce) {
      fold_tile(arrays, tile, call.scratch, columns, column,
                [&](int64_t row, const State& total, int64_t length) {
                  arrays.write_totals(row, {{total}}, length);
                });
    } else if constexpr (What == Task::keep_totals) {
      fold_subrows<Listing::cut_subrows>(arrays, tile);
      tile.for_each_long_row([&](const LongRow& cut) {
        fold_cut_row(arrays, tile, cut, call.scratch, columns, column,
                     [&](const LongRow& row, const State& total, int64_t /*length*/) {
                       arrays.kept_total(row.start, column) = total;
                     });
      });
    } else {
      if constexpr (kNormalizes) {
        normalize(arrays, tile, column);
      } else {
        scan(arrays, tile, call.scratch, columns, column);
      }
      if constexpr (!Direct) write_staged(arrays, tile);
    }
  }

 private:
  using State = typename Job::State;
  using Staged = RaggedTile<typename Job::Input, Threads, Items>;
  static constexpr bool kNormalizes = What == Task::softmax || What == Task::log_softmax;

  // Padding after every 32 avoids bank conflicts between rows whose length is a power of two.
  template <int I>
  struct Results {
    typename Job::template Stored<I> of[Staged::kCapacity / 32 * 33];

    MONOFOLD_DEVICE static auto& at(int place) {
      return shared<Results>().of[place + (place >> 5)];
    }
  };

  template <int I, class T>
  MONOFOLD_DEVICE static void put(const Arrays& arrays, const Staged& tile, Index<I> operand,
                                  int place, T value) {
    if constexpr (Direct) {
      arrays.write(operand, arrays.position(tile.origin() + place), value);
    } else {
      Results<I>::at(place) = value;
    }
  }

  MONOFOLD_DEVICE static void write_staged(const Arrays& arrays, const Staged& tile) {
    sync_block();
    const int64_t entry = tile.thread_entry();
    const Arrays mine = arrays.around(entry);
    for_each_index<Job::kOutputs>([&]<int I>(Index<I>) {
      constexpr Index<Job::kInputs + I> kOperand;
      const auto* results = &Results<Job::kInputs + I>::at(thread_index());
      const auto write_each = [&](int64_t stride) {
        MONOFOLD_UNROLL
        for (int turn = 0; turn < Items; ++turn) {
          if (!tile.has_entry(turn)) continue;
          mine.write(kOperand, arrays.position_after(entry, turn * Threads),
                     results[turn * Threads / 32 * 33], stride);
        }
      };
      // A known stride makes every address an offset from the first.
      const int64_t stride = arrays.template stride<Job::kInputs + I>();
      Arrays::kInOrder&& stride == sizeof(*results) ? write_each(sizeof(*results))
                                                    : write_each(stride);
    });
  }

  MONOFOLD_DEVICE static void scan(const Arrays& arrays, const Staged& tile, const Scratch& scratch,
                                   int columns, int column) {
    const auto longer_position = [&](const Row& row, int entries) {
      return arrays.longer_position(tile.first_row() + row.number, tile.origin() + entries);
    };
    const auto start = [&](const Row& row) {
      if constexpr (What == Task::longer_scan) {
        arrays.write_results(longer_position(row, row.begin), {{arrays.identity()}}, 0);
      }
    };
    const auto write = [&](const Row& row, int place, const State& state, int64_t count) {
      if constexpr (What == Task::longer_scan) {
        arrays.write_results(longer_position(row, place + 1), {{state}}, count);
      } else {
        Job::output(arrays.op(), state, count,
                    [&](auto operand, auto value) { put(arrays, tile, operand, place, value); });
      }
    };
    scan_tile<What == Task::exclusive_scan>(arrays, tile, scratch, columns, column, start, write);
  }

  // The first lane of each group has the row's total.
  template <int Lanes>
  MONOFOLD_DEVICE static void normalize_row(const Arrays& arrays, const Staged& tile,
                                            const Row& row, State total) {
    if constexpr (Lanes > 1) total = shuffle(total, lane_index() & -Lanes);
    const auto normalizer = FormOf<What>::normalizer(total);
    MONOFOLD_NO_UNROLL
    for (int rank = lane_index() & (Lanes - 1); rank < row.length; rank += Lanes) {
      const auto result = FormOf<What>::apply(normalizer, tile.run_at(row.begin + rank)[0]);
      put(arrays, tile, Index<1>{}, row.begin + rank,
          convert_result<typename Job::template Stored<1>>(result));
    }
  }

  MONOFOLD_DEVICE static void normalize(const Arrays& arrays, const Staged& tile, int column) {
    tile.for_each_short_row([&](const Row& row) {
      normalize_row<1>(arrays, tile, row, fold_short_row(arrays, tile, row));
    });
    tile.template for_each_group_row<Listing::medium_rows>([&](const Row& row, int /*node*/) {
      normalize_row<kGroupLanes>(arrays, tile, row, fold_group_row(arrays, tile, row));
    });
    if (!tile.has_long_rows()) return;
    fold_subrows(arrays, tile);
    tile.for_each_subrow([&](const LongRow& row, const Row& subrow, int /*g*/) {
      const State total =
          row.is_cut ? arrays.kept_total(row.start, column) : fold_nodes(arrays, tile, row);
      normalize_row<kWarpSize>(arrays, tile, subrow, total);
    });
  }
};

}  // namespace monofold::detail::cuda
