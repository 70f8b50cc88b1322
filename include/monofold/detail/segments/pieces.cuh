// Segments of a vector, or of each of a few columns. A block stages a piece with coalesced loads,
// whatever the lengths of its segments. Results for each entry leave the same way.
#pragma once

#include <monofold/detail/segments/arrays.cuh>
#include <monofold/detail/segments/scan_piece.cuh>

namespace monofold::detail::cuda {

// With `Direct`, results are written by whoever computes them, and not staged.
template <class Job, EntryOrder How, Task What, bool Direct, int Threads, int Items, int Blocks>
class SegmentPieces {
  using Arrays = SegmentArrays<Job, How>;

 public:
  using Arguments = typename Arrays::Arguments;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = clamp(kThreadsPerMultiprocessor / Threads, 1, Blocks);
  static constexpr bool kAwaitsByItself = true;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const PieceTiling& tiling = call.tiling.pieces;
    const auto block = static_cast<int>(block_index());
    const int number = block / tiling.columns;
    const int column = block % tiling.columns;
    const int columns = tiling.columns.value();
    const Arrays arrays(call, column);
    if (!tiling.rows.is_settled) await_previous_kernel();
    const Staged piece(tiling, number);
    await_previous_kernel();
    if (What == Task::keep_totals && !piece.has_cut_rows()) {
      take_node_tag(tiling.rows, call.scratch);
      return wait_for_copies();
    }

    const int64_t entry = piece.thread_entry();
    const Arrays mine = arrays.around(entry);
    const auto position = [&](int turn) { return arrays.position_after(entry, turn * Threads); };
    const auto positions = piece.load_each(position);
    const auto fetched = piece.load_each(
        [&](int turn) { return mine.fetch(Arrays::kInOrder ? position(turn) : positions[turn]); });
    if constexpr (!kNormalizes) take_node_tag(tiling.rows, call.scratch);
    prefetch_later_piece(tiling, number, [&](uint32_t /*piece*/, int64_t first, int count) {
      arrays.prefetch(first, count);
    });
    piece.stage([&](int turn) { return Arrays::input(fetched[turn]); });

    if constexpr (What == Task::reduce) {
      fold_piece(arrays, piece, call.scratch, columns, column,
                 [&](int64_t row, const State& total, int64_t length) {
                   arrays.write_total(row, total, length);
                 });
    } else if constexpr (What == Task::keep_totals) {
      fold_grains<Listing::cut_grains>(arrays, piece);
      piece.for_each_long_row([&](const LongRow& cut) {
        fold_cut_row(arrays, piece, cut, call.scratch, columns, column,
                     [&](const LongRow& row, const State& total, int64_t /*length*/) {
                       arrays.kept_total(row.start, column) = total;
                     });
      });
    } else {
      if constexpr (kNormalizes) {
        normalize(arrays, piece, column);
      } else {
        scan(arrays, piece, call.scratch, columns, column);
      }
      if constexpr (!Direct) write_staged(arrays, piece);
    }
  }

 private:
  using State = typename Job::State;
  using Staged = Piece<typename Job::Input, Threads, Items>;
  static constexpr bool kNormalizes = What == Task::softmax || What == Task::log_softmax;

  // A gap after every 32 keeps rows whose length is a power of two out of each other's banks.
  template <int I>
  struct Results {
    typename Job::template Stored<I> of[Staged::kCapacity / 32 * 33];

    MONOFOLD_DEVICE static auto& at(int place) {
      return shared<Results>().of[place + (place >> 5)];
    }
  };

  template <int I, class T>
  MONOFOLD_DEVICE static void put(const Arrays& arrays, const Staged& piece, Index<I> operand,
                                  int place, T value) {
    if constexpr (Direct) {
      arrays.write(operand, arrays.position(piece.origin() + place), value);
    } else {
      Results<I>::at(place) = value;
    }
  }

  MONOFOLD_DEVICE static void write_staged(const Arrays& arrays, const Staged& piece) {
    sync_block();
    const int64_t entry = piece.thread_entry();
    const Arrays mine = arrays.around(entry);
    for_each_index<Job::kOutputs>([&]<int I>(Index<I>) {
      constexpr Index<Job::kInputs + I> kOperand;
      const auto* results = &Results<Job::kInputs + I>::at(thread_index());
      const auto write_each = [&](int64_t stride) {
        MONOFOLD_UNROLL
        for (int turn = 0; turn < Items; ++turn) {
          if (!piece.has_entry(turn)) continue;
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

  MONOFOLD_DEVICE static void scan(const Arrays& arrays, const Staged& piece,
                                   const Scratch& scratch, int columns, int column) {
    const auto longer_position = [&](const Row& row, int entries) {
      return arrays.longer_position(piece.first_row() + row.number, piece.origin() + entries);
    };
    const auto start = [&](const Row& row) {
      if constexpr (What == Task::longer_scan) {
        arrays.write_result(longer_position(row, row.begin), arrays.identity(), 0);
      }
    };
    const auto write = [&](const Row& row, int place, const State& state, int64_t count) {
      if constexpr (What == Task::longer_scan) {
        arrays.write_result(longer_position(row, place + 1), state, count);
      } else {
        Job::output(arrays.op(), state, count,
                    [&](auto operand, auto value) { put(arrays, piece, operand, place, value); });
      }
    };
    scan_piece<What == Task::exclusive_scan>(arrays, piece, scratch, columns, column, start, write);
  }

  // The first lane of each team has the row's total.
  template <int Lanes>
  MONOFOLD_DEVICE static void normalize_row(const Arrays& arrays, const Staged& piece,
                                            const Row& row, State total) {
    if constexpr (Lanes > 1) total = shuffle(total, lane_index() & -Lanes);
    const auto normalizer = FormOf<What>::normalizer(total);
    MONOFOLD_NO_UNROLL
    for (int rank = lane_index() & (Lanes - 1); rank < row.length; rank += Lanes) {
      const auto result = FormOf<What>::apply(normalizer, piece.run_at(row.begin + rank)[0]);
      put(arrays, piece, Index<1>{}, row.begin + rank,
          convert_result<typename Job::template Stored<1>>(result));
    }
  }

  MONOFOLD_DEVICE static void normalize(const Arrays& arrays, const Staged& piece, int column) {
    piece.for_each_short_row([&](const Row& row) {
      normalize_row<1>(arrays, piece, row, fold_short_row(arrays, piece, row));
    });
    piece.template for_each_team_row<Listing::medium_rows>([&](const Row& row, int /*node*/) {
      normalize_row<kTeamLanes>(arrays, piece, row, fold_team_row(arrays, piece, row));
    });
    if (!piece.has_long_rows()) return;
    fold_grains(arrays, piece);
    piece.for_each_grain([&](const LongRow& row, const Row& grain, int /*g*/) {
      const State total =
          row.is_cut ? arrays.kept_total(row.start, column) : fold_nodes(arrays, piece, row);
      normalize_row<kWarpSize>(arrays, piece, grain, total);
    });
  }
};

}  // namespace monofold::detail::cuda
