// A task's share of a problem.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/subtrees.hpp>

namespace monofold::detail::cpu {

// Room for states until the calling function returns. Folds recurse, so no frame should be larger
// than its tile needs.
#define MONOFOLD_STACK_STATES(bytes) \
  (static_cast<char*>(__builtin_alloca_with_align(static_cast<std::size_t>(bytes), 64 * 8)))

// The length of the left subtree of so many elements, which are at least 2.
inline int64_t left_length(int64_t length) { return int64_t{1} << subtree_height(0, length - 1); }

// Elements [start, start + length) of sequences [first, first + count).
struct Tile {
  // If its elements are a subtree, these are the two subtrees that make it up.
  Tile earlier() const { return {first, count, start, left_length(length)}; }
  Tile later() const { return after(left_length(length)); }

  Tile after(int64_t elements) const { return {first, count, start + elements, length - elements}; }
  Tile without(int sequences) const {
    return {first + sequences, count - sequences, start, length};
  }

  int64_t first;
  int count;
  int64_t start;
  int64_t length;
};

// Whether items [first, first + count) lie on one line of the fastest axis, at one stride.
inline bool is_straight(const Extents& axes, int64_t first, int64_t count) {
  return axes.rank == 1 || first % axes.extents[0] + count <= axes.extents[0];
}

// The axis along which an array's elements lie closest together.
struct NearestAxis {
  NearestAxis(const Layout& layout, const Operand& array) {
    uint64_t least = ~uint64_t{0};
    const auto look = [&](const Extents& axes, const int64_t* strides, bool kept) {
      for (int i = 0; axes.count > 1 && i < axes.rank; ++i) {
        // A stride of 0 wraps around.
        const auto distance = static_cast<uint64_t>(std::abs(strides[i]) - 1);
        if (distance < least) least = distance, is_kept = kept, index = i, exists = true;
      }
    };
    look(layout.folded, array.folded_strides, false);
    look(layout.kept, array.kept_strides, true);
  }

  bool exists = false;
  bool is_kept = false;
  int index = 0;
};

}  // namespace monofold::detail::cpu
