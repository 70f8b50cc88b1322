// Walks rows of any lengths in blocks, on the pool's threads. A block is some whole rows, or one
// subrow of a long row (see plan/partitions.hpp).
#pragma once

#include <monofold/detail/cpu/block_loops.hpp>

#include <functional>
#include <vector>

namespace monofold::detail::cpu {

struct Rows {
  const int64_t* offsets;
  int64_t count;
  bool has_long_rows;

  int64_t entries() const { return offsets[count]; }
};

// The vector loops take blocks of this many entries, so that even long rows fill their lanes.
inline constexpr int kLongBlock = 2048;

struct RowBlock {
  int64_t first_row;
  int64_t first_entry;
  int rows;
  bool is_subrow;
  int64_t behind;  // entries of a long row before the subrow
  int bounds[kBlock + 1];

  int entries() const { return bounds[rows]; }
};

// Room for a state for each entry of a block, and one more; or for the elements of a long block.
class BlockStates {
 public:
  explicit BlockStates(const Problem& problem) : size_(problem.op.state_bytes) {}

  char* operator[](int i) { return bytes_ + i * size_; }

 private:
  static constexpr int kMaxStateBytes = 128;

  static_assert(kLongBlock * sizeof(Complex<double>) <= kBlock * kMaxStateBytes);

  int size_;
  alignas(64) char bytes_[(kBlock + 1) * kMaxStateBytes];
};

// Folds each column of the rows with one operator, whose parameters the problem has.
class RowFolder {
 public:
  using Visit = std::function<void(const RowBlock& block, int64_t column)>;
  // Gives the total of each of the block's rows.
  using Fold = std::function<void(const RowBlock& block, int64_t column, void* totals)>;
  // Takes the totals of some rows.
  using Store =
      std::function<void(int64_t first_row, int rows, int64_t column, const void* totals)>;

  // Folds a strip of neighbouring columns at once, and stores the results of whole rows. A
  // subrow's totals go to `nodes`, which is otherwise null.
  using FoldStrip =
      std::function<void(const RowBlock& block, int64_t first, int64_t end, char* nodes)>;

  // A block has at most `max_entries`, which is at least kSubrowLength.
  RowFolder(const Rows& rows, int64_t columns, const Problem& problem, const BlockLoops& loops,
            int max_entries, Fold fold);

  void for_each_block(const Visit& visit) const;

  void fold(const Store& store);
  // The same without the folder's own Fold. Only long rows come to `store`, and a strip has at most
  // `widest` columns.
  void fold_strips(const FoldStrip& fold, const Store& store, int widest = kBlock);

  // Precedes the next two, for blocks that are subrows.
  void link_long_rows() { fold_blocks(nullptr); }

  // Calls visit(total) for the subtrees of a long row's first entries, the lowest first. They are
  // whole subrows, or the whole row.
  template <class Take>
  void for_each_subtree(int64_t row, int64_t entries, int64_t column, const Take& visit) {
    for_each_node_before(ceil_div(entries, kSubrowLength),
                         [&](int64_t subrow, int /*height*/) { visit(node(row, subrow, column)); });
  }

  void fold_subtrees(int64_t row, int64_t entries, int64_t column, void* total);

 private:
  void walk(const Cut& start, const Cut& end,
            const std::function<void(const RowBlock&)>& visit) const;
  // With no `store`, only the long rows.
  void fold_blocks(const Store* store);
  void link_nodes(const Store* store);
  char* node(int64_t row, int64_t subrow, int64_t column);

  Rows rows_;
  int64_t columns_;
  const Problem& problem_;
  const BlockLoops& loops_;
  int max_entries_;
  Fold fold_;
  std::vector<char> nodes_;
};

}  // namespace monofold::detail::cpu
