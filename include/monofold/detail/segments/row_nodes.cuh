// The nodes of long rows (see plan/partitions.hpp), through which a row's tiles hand totals on in
// one pass. A node waits only for lower ones, so no chain is longer than the tree is high.
#pragma once

#include <monofold/detail/scan/slots.cuh>
#include <monofold/detail/segments/tile.cuh>

namespace monofold::detail::cuda {

struct NodeTag {
  uint32_t value;
};

// Every block calls it, before a barrier, if there may be long rows. The last starts the next
// launch.
MONOFOLD_DEVICE void take_node_tag(const CutRows& rows, const Scratch& scratch) {
  if (!rows.may_have_long_rows || thread_index() != kWarpSize) return;
  const uint64_t counter = fetch_add(scratch.tagged, uint64_t{1});
  const uint32_t tag = static_cast<uint32_t>(counter >> 32) + 1;
  if (static_cast<uint32_t>(counter) == grid_size() - 1) {
    store_relaxed(scratch.tagged, uint64_t{tag} << 32);
  }
  shared<NodeTag>().value = tag;
}

// One column of a row's nodes in device memory.
template <class State>
class PublishedNodes {
 public:
  MONOFOLD_DEVICE PublishedNodes(const Scratch& scratch, int64_t row_start, int64_t columns,
                                 int64_t column)
      : slots_{scratch.tagged + 1 + first_node(row_start) * Slots<State>::kWords * columns + column,
               columns, shared<NodeTag>().value, kBackOffNanoseconds} {}

  MONOFOLD_DEVICE void publish(int64_t node, const State& total) const {
    slots_.publish(node, total);
  }

  MONOFOLD_DEVICE State await(int64_t node) const { return slots_.template await<1>(node, 1)[0]; }

  MONOFOLD_DEVICE bool poll(int64_t node, Array<State, 1>& total) const {
    return slots_.poll(node, 1, total);
  }

  static constexpr uint32_t kBackOffNanoseconds = 50;

 private:
  Slots<State> slots_;
};

// The nodes of a tile's long rows in shared memory, and those that they need of earlier tiles.
template <class Op, class Staged>
class TileNodes {
  using State = typename Op::State;

 public:
  MONOFOLD_DEVICE TileNodes(const Op& op, const Staged& tile) : op_(op), tile_(tile) {}

  // Each starts as its subrow's total.
  MONOFOLD_DEVICE State& at(int node) const { return memory().own[node]; }
  MONOFOLD_DEVICE State& at(const LongRow& row, int g) const { return at(row.nodes + g); }

  // How many of the row's entries come before a place.
  MONOFOLD_DEVICE int64_t rank(const LongRow& row, int place) const {
    return tile_.origin() + place - row.start;
  }

  // A warp turns the row's totals into nodes, a lane each, and publishes them if the row goes on.
  // Only with `wants_siblings` does it wait for more of the earlier ones than that takes.
  MONOFOLD_DEVICE void link(const LongRow& row, const PublishedNodes<State>& published,
                            bool wants_siblings) const {
    const int lane = lane_index();
    const int first = first_subrow(row);
    const int height = lane < row.subrows() ? count_trailing_ones(first + lane) : -1;
    State node = lane < row.subrows() ? at(row, lane) : op_.identity();

    // Lane h fetches the first subrow's sibling of height h.
    Array<State, 1> sibling{};
    bool is_missing = (first >> lane & 1) != 0;
    const auto wait_for = [&](uint32_t heights) {
      for (bool again = false; (ballot(is_missing) & heights) != 0; again = true) {
        if (again) back_off(PublishedNodes<State>::kBackOffNanoseconds);
        if (is_missing) is_missing = !published.poll((first >> lane << lane) - 1, sibling);
      }
    };

    MONOFOLD_NO_UNROLL
    for (int h = 0;; ++h) {
      if (height == h && row.continues) published.publish(first + lane, node);
      if (ballot(height > h) == 0) break;
      const bool reaches_back = lane >> h == 0;
      if (ballot(height > h && reaches_back) != 0) wait_for(1U << h);
      const State earlier = shuffle(sibling[0], h);
      const State own = shuffle(node, reaches_back ? 0 : lane - (1 << h));
      if (height > h) node = op_.combine(reaches_back ? earlier : own, node);
    }
    if (!wants_siblings) return;
    wait_for(~0U);
    if (height >= 0) at(row, lane) = node;
    if (first > 0) memory().earlier[lane] = sibling[0];
    sync_warp();
  }

  // After link(): the subtrees of the row before this tile's subrow g, the lowest first.
  template <class Visit>
  MONOFOLD_DEVICE void for_each_sibling(const LongRow& row, int g, const Visit& visit) const {
    const int first = first_subrow(row);
    for_each_node_before(first + g, [&](int node, int height) {
      visit(*(node >= first ? &at(row, node - first) : &memory().earlier[height]));
    });
  }

  // After link(), of a row that ends here.
  MONOFOLD_DEVICE State total(const LongRow& row) const {
    State total = op_.identity();
    bool is_empty = true;
    for_each_sibling(row, row.subrows(), [&](const State& sibling) {
      total = is_empty ? sibling : op_.combine(sibling, total);
      is_empty = false;
    });
    return total;
  }

 private:
  struct Shared {
    State own[Staged::kNodes];
    State earlier[kWarpSize];  // by height
  };

  MONOFOLD_DEVICE static Shared& memory() { return shared<Shared>(); }

  // A plan has at most 2^30 subrows.
  MONOFOLD_DEVICE int first_subrow(const LongRow& row) const {
    return static_cast<int>(rank(row, row.begin) >> floor_log2(kSubrowLength));
  }

  const Op& op_;
  const Staged& tile_;
};

}  // namespace monofold::detail::cuda
