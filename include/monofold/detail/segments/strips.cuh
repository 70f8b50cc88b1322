// Ragged rows whose entries have many columns. A warp takes one partition of a strip of columns.
// Neighbouring lanes lie across the strip, and so form a group. Each group takes a short row of its
// own, and all share a longer one.
//
// A long row is cut from its very start, unless nothing precedes it. No warp therefore waits for
// one row's nodes before it has published another's.
#pragma once

#include <monofold/detail/segments/row_nodes.cuh>

namespace monofold::detail::cuda {

// A subrow of a long row, or the whole of another, as one group sees it. A lane loads `Run`
// entries at once.
template <int Run>
struct SubrowOf {
  int64_t row;
  int64_t first;  // entry
  int number;     // in its row
  int length;
  bool is_last;
  // It is shared by 2^depth groups, which take neighbouring runs. This is number `group` of them.
  int depth;
  int group;
  bool is_short;  // a constant, by which the compiler drops what only longer rows need

  MONOFOLD_DEVICE bool is_whole() const { return is_last && number == 0; }
  // Entries of the row before it.
  MONOFOLD_DEVICE int64_t behind() const { return int64_t{number} * kSubrowLength; }
  MONOFOLD_DEVICE int64_t row_start() const { return first - behind(); }
  MONOFOLD_DEVICE int steps() const { return ((length - 1) >> (floor_log2(Run) + depth)) + 1; }
  // How many of its entries precede this group's run in that step.
  MONOFOLD_DEVICE int rank(int step) const { return ((step << depth) + group) * Run; }
};

// Calls visit(i) for each i under a positive count, and skips most of the others by a branch.
template <int Run, class Visit>
MONOFOLD_DEVICE void for_each_in_run(int count, const Visit& visit) {
  const auto from_to = [&](int first, int end) {
    MONOFOLD_UNROLL
    for (int i = first; i < end; ++i) {
      if (i == first || i < count) visit(i);
    }
  };
  from_to(0, 2);
  if (Run <= 2 || count <= 2) return;
  from_to(2, 4);
  if (Run > 4 && count > 4) from_to(4, Run);
}

// `Run` is 2, 4 or 8.
template <int Run>
class Strip {
 public:
  using Subrow = SubrowOf<Run>;

  // All threads of the block call it.
  MONOFOLD_DEVICE Strip(const CutRows& rows, const StripTiling& tiling, const Scratch& scratch,
                        bool links)
      : tiling_(tiling), scratch_(scratch) {
    const int64_t warp = int64_t{block_index()} * (kStripThreads / kWarpSize) + warp_index();
    const int64_t turn = warp / tiling.strips;
    const int64_t strip = warp - turn * tiling.strips;
    const bool is_idle = turn >> tiling.share_bits >= rows.partitions;
    const int64_t share = is_idle ? 0 : turn;
    const int64_t packet = (strip << tiling.lane_bits) + (lane_index() & (lanes() - 1));
    packet_ = min(packet, tiling.packets - 1);
    has_packet_ = packet < tiling.packets;

    const Cut start = rows.cuts[share >> tiling.share_bits];
    const Cut end = rows.cuts[(share >> tiling.share_bits) + 1];
    if (links && rows.may_have_long_rows) {
      take_node_tag(rows, scratch);
      sync_block();
    }
    origin_ = start.entry;
    behind_ = static_cast<int>((start.entry - start.row_start) >> floor_log2(kSubrowLength));
    first_row_ = start.row;
    low_offsets_ = rows.low_offsets + start.row;
    entries_ = static_cast<int>(end.entry - start.entry);
    ending_rows_ = static_cast<int>(end.row - start.row);
    const int count = ending_rows_ + (end.entry > max(end.row_start, start.entry) ? 1 : 0);
    const int each = ((count - 1) >> tiling.share_bits) + 1;
    begin_ = min((static_cast<int>(share) & ((1 << tiling.share_bits) - 1)) * each, count);
    end_ = is_idle ? begin_ : min(begin_ + each, count);
  }

  // Which of the packets of neighbouring columns this lane takes. A spare lane repeats the last.
  MONOFOLD_DEVICE int64_t packet() const { return packet_; }
  MONOFOLD_DEVICE bool has_packet() const { return has_packet_; }
  MONOFOLD_DEVICE int lanes() const { return 1 << tiling_.lane_bits; }

  // The warp's entries, of which there are fewer than two subrows.
  MONOFOLD_DEVICE int64_t first_entry() const { return origin_ + place_of(begin_); }
  MONOFOLD_DEVICE int entries() const { return place_of(end_) - place_of(begin_); }

  // Calls visit(subrow) from each group that shares it.
  template <class Visit>
  MONOFOLD_DEVICE void for_each_subrow(const Visit& visit) const {
    const int group = lane_index() >> tiling_.lane_bits;
    MONOFOLD_NO_UNROLL
    for (int batch = begin_; batch < end_; batch += kWarpSize >> tiling_.lane_bits) {
      const int number = batch + group;
      const int first = place_of(number);
      const int length = place_of(number + 1) - first;
      const bool is_shared =
          length > kShortRow || number == ending_rows_ || (number == 0 && behind_ > 0);
      if (number < end_ && !is_shared)
        visit(Subrow{first_row_ + number, origin_ + first, 0, length, true, 0, 0, true});
      uint32_t waiting = ballot(number < end_ && is_shared && (lane_index() & (lanes() - 1)) == 0);
      MONOFOLD_NO_UNROLL
      for (; waiting != 0; waiting &= waiting - 1)
        share_row(batch + (count_trailing_ones(~waiting) >> tiling_.lane_bits), visit);
    }
  }

  // The first group gets the total. fold_run(first, count) gives that of so many entries.
  template <class Op, class FoldRun>
  MONOFOLD_DEVICE typename Op::State fold(const Op& op, const Subrow& subrow,
                                          const FoldRun& fold_run) const {
    if (subrow.length == 0) return op.identity();
    const auto fold_step = [&](int step) {
      const int count = subrow.length - subrow.rank(step);
      auto total = op.identity();
      if (subrow.is_short || count > 0)
        total = fold_run(subrow.first + subrow.rank(step), min(count, Run));
      MONOFOLD_NO_UNROLL
      for (int level = 0; level < subrow.depth; ++level) {
        const auto later = shuffle_xor(total, lanes() << level);
        if (Run << level < count) total = op.combine(total, later);
      }
      return total;
    };
    return subrow.is_short
               ? fold_in_turn<floor_log2(kShortRow / Run), 2>(op, subrow.steps(), fold_step)
               : fold_in_turn<floor_log2(kSubrowLength / Run), 2>(op, subrow.steps(), fold_step);
  }

  // Publishes a subrow's node. With `wants_siblings`, it goes on to return the row's total so far.
  // Calls visit(height, sibling) for each that it waits for.
  template <class Op, class Visit, class State = typename Op::State>
  MONOFOLD_DEVICE State link(const Op& op, const Subrow& subrow, State total, bool wants_siblings,
                             const Visit& visit) const {
    const PublishedNodes<State> nodes(scratch_, subrow.row_start(), tiling_.packets, packet_);
    const bool publishes = has_packet_ && subrow.group == 0;
    const int number = subrow.number;
    const int own_height = count_trailing_ones(number);
    if (publishes && own_height == 0) nodes.publish(number, total);
    for_each_node_before(number, [&](int node, int height) {
      if (height >= own_height && !wants_siblings) return;
      const State sibling = nodes.await(node);
      visit(height, sibling);
      total = op.combine(sibling, total);
      if (publishes && height + 1 == own_height) nodes.publish(number, total);
    });
    return total;
  }

  // Calls finish(total) from the one lane that has the total of a row and packet.
  template <class Op, class FoldRun, class Finish>
  MONOFOLD_DEVICE void reduce(const Op& op, const Subrow& subrow, const FoldRun& fold_run,
                              const Finish& finish) const {
    auto total = fold(op, subrow, fold_run);
    if (!has_packet_ || subrow.group != 0) return;
    if (!subrow.is_whole())
      total = link(op, subrow, total, subrow.is_last, [](int, const auto&) {});
    if (subrow.is_last) finish(total);
  }

 private:
  static constexpr int kShortRow = kRaggedSteps * kRaggedRun;

  template <class Visit>
  MONOFOLD_DEVICE void share_row(int number, const Visit& visit) const {
    const int depth = floor_log2(kWarpSize) - tiling_.lane_bits;
    const int end = place_of(number + 1);
    int subrows = number == 0 ? behind_ : 0;
    MONOFOLD_NO_UNROLL
    for (int first = place_of(number); first < end; first += kSubrowLength, ++subrows) {
      const int length = min(end - first, kSubrowLength);
      visit(Subrow{first_row_ + number, origin_ + first, subrows, length,
                   number < ending_rows_ && first + length == end, depth,
                   lane_index() >> tiling_.lane_bits, false});
    }
  }

  // Where the partition's share of a row starts. Both count from those of its cut.
  MONOFOLD_DEVICE int place_of(int number) const {
    const int place =
        (low_offsets_[min(number, ending_rows_)] - static_cast<uint16_t>(origin_)) & 0xffff;
    return number == 0 ? 0 : number > ending_rows_ ? entries_ : place;
  }

  const StripTiling& tiling_;
  const Scratch& scratch_;
  const uint16_t* low_offsets_;
  int64_t origin_;
  int64_t first_row_;
  int64_t packet_;
  int behind_;  // subrows of the first row before the origin
  int entries_;
  int ending_rows_;
  // This warp's rows.
  int begin_;
  int end_;
  bool has_packet_;
};

}  // namespace monofold::detail::cuda
