// Presents tiles to the vector loops, which take only dense lines of their own type. A tile that is
// already so stays in place. Any other goes through a buffer, in subtiles that stay in the cache.
#pragma once

#include <monofold/detail/cpu/reduce.hpp>

#include <optional>

#include "runtime/cpu/prefetch.hpp"
#include "runtime/cpu/transfer.hpp"
#include "simd/table.hpp"

namespace monofold::detail::cpu {

using monofold_simd::Lines;
using monofold_simd::Panel;
using monofold_simd::Results;

// Two tiles that make up one: either its first and last sequences, or subtrees of all of them.
struct Halves {
  static Halves of_sequences(const Tile& tile, int count) {
    return {{tile.first, count, tile.start, tile.length},
            {tile.first + count, tile.count - count, tile.start, tile.length}};
  }
  static Halves of_elements(const Tile& tile) {
    const int64_t length = int64_t{1} << subtree_height(0, tile.length - 1);
    return {{tile.first, tile.count, tile.start, length},
            {tile.first, tile.count, tile.start + length, tile.length - length}};
  }

  bool share_sequences() const { return earlier.first == later.first; }

  Tile earlier;
  Tile later;
};

class Stage {
 public:
  struct alignas(64) Buffer {
    char bytes[1 << 16];
  };

  // `writes` if the problem's output has a result for each element. With `lift`, the loops get
  // states in place of elements.
  Stage(const Problem& problem, const VectorForm& form, bool writes,
        decltype(ReduceLoops::lift) lift = nullptr);

  bool in_columns() const { return in_columns_; }

  // Nothing if the tile can be taken at once.
  std::optional<Halves> split(const Tile& tile) const;

  // Its last `unread` elements need not exist.
  Panel read(const Tile& tile, Buffer& buffer, int unread = 0) const;

  // Calls work(tile, panel, results) for subtiles of the tile, those of a sequence in order. The
  // results may be the panel's own lines.
  template <class Work>
  void transform(const Tile& tile, const Work& work) const {
    if (const auto halves = split(tile)) {
      transform(halves->earlier, work);
      transform(halves->later, work);
    } else {
      transform_subtile(tile, work);
    }
  }

  // The distance from one tile's input to another's, if the loops read both in place, or else 0.
  int64_t distance(const Tile& from, const Tile& to) const;

  // An exclusive scan does not read a sequence's last element.
  int unread(const Tile& tile) const {
    return problem_.exclusive && tile.start + tile.length == problem_.length() ? 1 : 0;
  }

 private:
  // Not inlined, or each level of the recursion would have a buffer.
  template <class Work>
  [[gnu::noinline]] void transform_subtile(const Tile& tile, const Work& work) const {
    Buffer buffer;
    const Panel panel = read(tile, buffer, unread(tile));
    if (is_in_place(output(), tile)) {
      return work(tile, panel, Results{lines_of(output(), tile), bypasses_cache_});
    }
    work(tile, panel, Results{lines_in(buffer, inputs_ - 1, tile), false});
    copy(output(), tile, lines_in(buffer, inputs_ - 1, tile));
  }

  int output() const { return problem_.op.inputs; }
  DType type_of(int operand) const { return operand == 0 ? first_type_ : form_.lanes; }
  bool is_straight(const Tile& tile) const;
  bool is_in_place(int operand, const Tile& tile) const;
  // These lead to the tile's elements if it is straight.
  Lines lines_of(int operand, const Tile& tile) const;
  int64_t bytes_before(int input, const Tile& tile) const;
  Lines lines_in(Buffer& buffer, int input, const Tile& tile) const;
  void copy(int operand, const Tile& tile, const Lines& buffer) const;

  const Problem& problem_;
  VectorForm form_;
  decltype(ReduceLoops::lift) lift_;
  bool in_columns_;
  bool writes_;
  int inputs_;  // that the loops get
  DType first_type_;
  bool bypasses_cache_ = false;
  bool is_dense_[kMaxInputs + 1] = {};
};

}  // namespace monofold::detail::cpu
