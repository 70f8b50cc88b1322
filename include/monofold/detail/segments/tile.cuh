// A tile of ragged rows (see plan/partitions.hpp) in shared memory. Rows are binned by length, so
// that few lanes idle: a thread takes a short row, and a group of lanes takes a medium row or one
// subrow of a long row.
#pragma once

#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/segments/tilings.hpp>

namespace monofold::detail::cuda {

// A row takes a few steps at most.
inline constexpr int kRaggedSteps = 4;
inline constexpr int kGroupLanes = kWarpSize / kRaggedSteps;

// Places count entries from the tile's origin, and numbers count rows from its first whole one.
struct Row {
  int number;
  int begin;
  int length;
};

// As much of a long row as one tile has.
struct LongRow : Row {
  int nodes;  // the place of its first subrow among the tile's
  int64_t start;
  bool continues;
  bool is_cut;

  MONOFOLD_DEVICE int subrows() const {
    return (length + kSubrowLength - 1) >> floor_log2(kSubrowLength);
  }
};

// The rows and subrows that groups of lanes take in one go.
enum class Listing { medium_rows, subrows, cut_subrows, all_but_cut_subrows };

template <class Item, int Threads, int Items>
class RaggedTile {
 public:
  static constexpr int kCapacity = Threads * Items;
  static constexpr int kNodes = 2 * kCapacity / kSubrowLength + 1;
  static constexpr int kWarps = Threads / kWarpSize;
  // The first two long rows are one that started earlier and one that goes on. Either may be empty.
  static constexpr int kCutRows = 2;
  // A lane for each subrow of a long row, and a warp for each of the two rows that may be cut.
  static_assert(kCapacity <= kWarpSize * kSubrowLength && Threads >= 2 * kWarpSize);

  // All threads take part in every member. This one reads nothing but the plan.
  MONOFOLD_DEVICE RaggedTile(const RaggedTiling& tiling, uint32_t tile) {
    const Cut start = *tiling.cut(tile);
    const Cut end = *tiling.cut(tile + 1);
    const bool starts_inside = start.entry > start.row_start;
    const auto entries = static_cast<int>(end.entry - start.entry);
    // Warps load whole cache lines, if there is room for the entries before the first.
    begin_ = entries + kWarpSize <= kCapacity ? static_cast<int>(start.entry) & (kWarpSize - 1) : 0;
    end_ = begin_ + entries;
    const int turns = (end_ - thread_index() + Threads - 1) >> floor_log2(Threads);
    turns_ = ((Turns{1} << turns) - 1) & ~Turns{thread_index() < begin_};
    origin_ = start.entry - begin_;
    first_row_ = start.row + (starts_inside ? 1 : 0);
    rows_ = static_cast<int>(end.row - first_row_);
    has_cut_rows_ = starts_inside || end.entry > end.row_start;
    low_offsets_ = tiling.rows.low_offsets + (first_row_ & -kVectorOffsets);

    copy_offsets(0);
    if (thread_index() < kWarpSize) list_cut_rows(start, end);
    if (rows_ > kBatchRows + kWarpSize && thread_index() == 0) {
      prefetch_bytes(reinterpret_cast<const char*>(low_offsets_ + kBatchRows),
                     (rows_ - kBatchRows) * int{sizeof(uint16_t)});
    }
  }

  // The entry at place 0, and the row of number 0.
  MONOFOLD_DEVICE int64_t origin() const { return origin_; }
  MONOFOLD_DEVICE int64_t first_row() const { return first_row_; }
  MONOFOLD_DEVICE bool has_cut_rows() const { return has_cut_rows_; }

  // In each turn, neighbouring threads have neighbouring places. This is the entry of turn 0.
  MONOFOLD_DEVICE int64_t thread_entry() const { return origin_ + thread_index(); }

  MONOFOLD_DEVICE bool has_entry(int turn) const { return (turns_ & Turns{1} << turn) != 0; }

  // load(turn) for each of this thread's entries, all in flight at once.
  template <class Load>
  MONOFOLD_DEVICE auto load_each(const Load& load) const {
    Array<decltype(load(0)), Items> loaded{};
    MONOFOLD_UNROLL
    for (int turn = 0; turn < Items; ++turn) {
      if (has_entry(turn)) loaded[turn] = load(turn);
    }
    return loaded;
  }

  template <class ItemOf>
  MONOFOLD_DEVICE void stage(const ItemOf& item_of) const {
    Item* mine = memory().items + padded(kLine + thread_index());
    MONOFOLD_UNROLL
    for (int turn = 0; turn < Items; ++turn) {
      const Item item = item_of(turn);
      mine[padded(turn * Threads) - kPitch] = item;
      if ((thread_index() & (kLine - 1)) < kRepeated && (turn > 0 || thread_index() >= kLine)) {
        mine[padded(turn * Threads) - kPitch - kRepeated] = item;
      }
    }
    if (thread_index() < kRepeated) memory().items[padded(kCapacity) - 1 - thread_index()] = {};
    wait_for_copies();
    sync_block();
  }

  MONOFOLD_DEVICE Array<Item, kRaggedRun> run_at(int place) const {
    const Item* first = memory().items + padded(place);
    Array<Item, kRaggedRun> run;
    MONOFOLD_UNROLL
    for (int i = 0; i < kRaggedRun; ++i) run[i] = first[i];
    return run;
  }

  // Calls visit(row) from one thread each, and lists the other rows. It follows stage().
  template <class Visit>
  MONOFOLD_DEVICE void for_each_short_row(const Visit& visit) const {
    MONOFOLD_NO_UNROLL
    for (int first = 0;; first += kBatchRows) {
      const int count = min(rows_ - first, kBatchRows);
      MONOFOLD_NO_UNROLL
      for (int i = thread_index(); i < count; i += Threads) {
        const uint16_t* offset = memory().offsets + skipped_offsets() + i;
        const Row row{first + i, (offset[0] - static_cast<uint16_t>(origin_)) & 0xffff,
                      (offset[1] - offset[0]) & 0xffff};
        row.length <= kShortRow ? visit(row) : list(row);
      }
      sync_block();
      if (first + kBatchRows >= rows_) return;
      copy_offsets(first + kBatchRows);
      wait_for_copies();
      sync_block();
    }
  }

  // Calls visit(row, node) from whole warps. Only a subrow has a node that is not negative. A group
  // of lanes that has nothing gets a row of length 0. The cut subrows are listed from the start,
  // and the others after for_each_short_row.
  template <Listing Which, class Visit>
  MONOFOLD_DEVICE void for_each_group_row(const Visit& visit) const {
    constexpr int kGroups = kWarpSize / kGroupLanes;
    constexpr bool kSkips = Which == Listing::all_but_cut_subrows;
    const int skipped = kSkips ? memory().cut_subrow_count : 0;
    const int subrows = Which == Listing::medium_rows   ? 0
                        : Which == Listing::cut_subrows ? memory().cut_subrow_count
                                                        : memory().subrow_count - skipped;
    const int end = kSkips || Which == Listing::medium_rows ? memory().medium_count : 0;
    // The first warps have the short rows and the cut ones.
    MONOFOLD_NO_UNROLL
    for (int first = (kWarps - 1 - warp_index()) * kGroups - subrows; first < end;
         first += kWarps * kGroups) {
      const int turn = first + lane_index() / kGroupLanes;
      const int mine = turn < 0 ? turn - skipped : turn;
      visit(turn < end ? memory().listed[kNodes + mine].row() : Row{}, ~mine);
    }
  }

  MONOFOLD_DEVICE int long_row_count() const { return memory().long_count; }
  MONOFOLD_DEVICE const LongRow& long_row(int i) const { return memory().long_rows[i]; }
  MONOFOLD_DEVICE bool has_long_rows() const { return memory().subrow_count > 0; }

  // Calls visit(long_row, subrow, g) from a whole warp for each subrow g of each long row.
  template <class Visit>
  MONOFOLD_DEVICE void for_each_subrow(const Visit& visit) const {
    MONOFOLD_NO_UNROLL
    for (int node = warp_index(); node < memory().subrow_count; node += kWarps) {
      const Row subrow = memory().listed[kNodes + ~node].row();
      const LongRow& row = memory().long_rows[subrow.number];
      visit(row, Row{row.number, subrow.begin, subrow.length}, node - row.nodes);
    }
  }

  // Calls visit(long_row) from a whole warp. The two cut rows get different warps: if publishing
  // the outgoing one waited for the incoming one, every tile would wait for all before it.
  template <class Visit>
  MONOFOLD_DEVICE void for_each_long_row(const Visit& visit) const {
    MONOFOLD_NO_UNROLL
    for (int i = warp_index(); i < memory().long_count; i += kWarps) {
      if (memory().long_rows[i].length > 0) visit(memory().long_rows[i]);
    }
  }

 private:
  static constexpr int kShortRow = kRaggedSteps * kRaggedRun;
  static constexpr int kVectorOffsets = kVectorBytes / sizeof(uint16_t);
  // So many rows' offsets are staged at once, with a vector for each thread at most.
  static constexpr int kBatchRows = Threads * min(ceil_div(Items, 3), kVectorOffsets - 1);

  // Each line of items is padded with a copy of the first few of the next, so any run is
  // contiguous. The odd pitch avoids bank conflicts between rows whose length is a power of two.
  static constexpr int kLine = 32;
  static constexpr int kRepeated = kRaggedRun - 1;
  static constexpr int kPitch = kLine + kRepeated;

  MONOFOLD_DEVICE static constexpr int padded(int place) {
    return place + (place >> floor_log2(kLine)) * kRepeated;
  }

  using Turns = If<(Items < 32), uint32_t, uint64_t>;
  static_assert(Items < 64);

  // A medium row, or a subrow whose number is that of its long row.
  struct alignas(8) Listed {
    int number;
    uint16_t begin;
    uint16_t length;

    MONOFOLD_DEVICE static Listed of(const Row& row) {
      return {row.number, static_cast<uint16_t>(row.begin), static_cast<uint16_t>(row.length)};
    }
    MONOFOLD_DEVICE Row row() const { return {number, begin, length}; }
  };

  struct Shared {
    alignas(Vector) uint16_t offsets[kBatchRows + kVectorOffsets];
    Item items[kCapacity / kLine * kPitch];
    LongRow long_rows[kCutRows + kCapacity / kSubrowLength];
    // Subrows downwards from kNodes, and medium rows upwards.
    Listed listed[kNodes + kCapacity / kShortRow];
    alignas(Vector) int long_count;
    int subrow_count;
    int medium_count;
    int cut_subrow_count;
  };

  MONOFOLD_DEVICE static Shared& memory() { return shared<Shared>(); }

  MONOFOLD_DEVICE int skipped_offsets() const {
    return static_cast<int>(first_row_) & (kVectorOffsets - 1);
  }

  MONOFOLD_DEVICE void copy_offsets(int first) const {
    const int vector = thread_index() * kVectorOffsets;
    if (rows_ > 0 && vector <= min(rows_ - first, kBatchRows) + skipped_offsets()) {
      start_copy(reinterpret_cast<Vector*>(memory().offsets + vector),
                 reinterpret_cast<const Vector*>(low_offsets_ + first + vector));
    }
  }

  MONOFOLD_DEVICE void list(const Row& row) const {
    if (row.length <= kSubrowLength) {
      memory().listed[kNodes + fetch_add(&memory().medium_count, 1)] = Listed::of(row);
      return;
    }
    LongRow whole{row, 0, origin_ + row.begin, false, false};
    whole.nodes = fetch_add(&memory().subrow_count, whole.subrows());
    const int index = fetch_add(&memory().long_count, 1);
    memory().long_rows[index] = whole;
    MONOFOLD_NO_UNROLL
    for (int g = 0; g < whole.subrows(); ++g) list_subrow(whole, index, g);
  }

  MONOFOLD_DEVICE static void list_subrow(const LongRow& row, int index, int g) {
    memory().listed[kNodes + ~(row.nodes + g)] = Listed::of(
        {index, row.begin + g * kSubrowLength, min(kSubrowLength, row.length - g * kSubrowLength)});
  }

  // A lane lists each subrow.
  MONOFOLD_DEVICE void list_cut_rows(const Cut& start, const Cut& end) const {
    const auto to_end = static_cast<int>(min(start.row_end, end.entry) - start.entry);
    const int from_start = rows_ < 0 ? 0 : static_cast<int>(end.entry - end.row_start);
    const LongRow head{{-1, begin_, start.entry > start.row_start ? to_end : 0},
                       0,
                       start.row_start,
                       rows_ < 0,
                       true};
    const LongRow tail{
        {rows_, end_ - from_start, from_start}, head.subrows(), end.row_start, true, true};
    if (lane_index() < head.subrows()) list_subrow(head, 0, lane_index());
    if (lane_index() < tail.subrows()) list_subrow(tail, 1, lane_index());
    if (lane_index() != 0) return;
    memory().long_rows[0] = head;
    memory().long_rows[1] = tail;
    memory().long_count = kCutRows;
    memory().subrow_count = memory().cut_subrow_count = head.subrows() + tail.subrows();
    memory().medium_count = 0;
  }

  int64_t origin_;
  int64_t first_row_;
  const uint16_t* low_offsets_;
  int begin_;
  int end_;
  Turns turns_;  // a bit for each in which this thread has an entry
  int rows_;     // those that are whole, or -1 if the tile lies inside one
  bool has_cut_rows_;
};

// Brings a later tile into the L2 cache, so that its block waits for memory less. One thread calls
// prefetch_entries(tile, first_entry, count).
template <class PrefetchEntries>
MONOFOLD_DEVICE void prefetch_later_tile(const RaggedTiling& tiling, uint32_t tile,
                                         const PrefetchEntries& prefetch_entries) {
  if (tiling.prefetch_tiles == 0 || thread_index() != block_size() - 1) return;
  const uint32_t later = tile + tiling.prefetch_tiles;
  prefetch(reinterpret_cast<const char*>(tiling.cut(later + tiling.prefetch_tiles)));
  const Cut start = *tiling.cut(later);
  const Cut end = *tiling.cut(later + 1);
  if (end.entry - start.entry >= 2 * kVectorBytes) {
    prefetch_entries(later, start.entry, static_cast<int>(end.entry - start.entry));
  }
  if (end.row - start.row >= kVectorBytes) {
    prefetch_bytes(reinterpret_cast<const char*>(tiling.rows.low_offsets + start.row),
                   static_cast<int>(end.row - start.row) * 2);
  }
}

}  // namespace monofold::detail::cuda
