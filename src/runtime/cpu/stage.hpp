// Presents tiles to loops that take only dense lines of their own types. An operand that is already
// so stays in place. Any other goes through a buffer, in subtiles that stay in the cache.
#pragma once

#include "runtime/cpu/tile.hpp"
#include "simd/table.hpp"

namespace monofold::detail::cpu {

using monofold_simd::Lines;

// What the loops want. A line is part of a sequence, or in columns has one element of each.
struct Lineup {
  bool in_columns;
  // The operands that they take, and their types for those.
  int first_operand;
  int end_operand;
  DType types[kMaxOperands] = {};
  // In columns, a subtile has at least so many lines if its tile has.
  int least_lines = 64;
  // A narrower tile of columns repeats its first sequence in the other lanes.
  int least_lanes = 1;
  // Whether they take any byte other than 0 as true.
  bool takes_any_byte = false;
  int unused_operand = -1;
  // Whether they prefetch at a distance from the buffer, which a copy of one span then leaves to
  // them.
  bool prefetches = false;
};

// The most rows that go through a long tile together.
inline constexpr int kMostTogether = 32;

class Stage {
 public:
  struct alignas(64) Buffer {
    char bytes[80 << 10];
  };

  // Lines of an operand, and the distance to what the loops should prefetch, or 0.
  struct Staged {
    Lines lines;
    int64_t ahead;
    int64_t origin = 0;  // unless it is 0, the distance to the span that they are a copy of
  };

  Stage(const Problem& problem, const Lineup& lineup);

  const Lineup& lineup() const { return lineup_; }
  bool in_columns() const { return lineup_.in_columns; }
  // Whether no operand needs the buffer, in a tile that crosses no axis's end.
  bool is_dense() const { return is_dense_; }
  // Whether an operand's own lines run across those of the loops.
  bool transposes() const { return transposed_ > 0; }
  // How many sequences share their cache lines, and so should go through a long tile together.
  int together() const { return together_; }
  // Whether the arrays are too large to be in the caches.
  bool is_far() const { return is_far_; }
  // The most elements that a subtile can have, however it lies.
  int room() const { return room_; }

  // The tile's first subtile. It has all the elements of its sequences, or a power of two.
  Tile first_subtile(const Tile& tile, int most_sequences = highest<int>()) const;

  // Calls visit(subtile) for them all, those of a sequence in order.
  template <class Visit>
  void for_each_subtile(Tile tile, int64_t longest, const Visit& visit) const {
    while (tile.count > 0) {
      const Tile first = first_subtile(tile);
      const int64_t length = min(first.length, longest);
      for (int64_t done = 0; done < tile.length; done += length) {
        visit(Tile{tile.first, first.count, tile.start + done, min(length, tile.length - done)});
      }
      tile = tile.without(first.count);
    }
  }

  // These three take a subtile, or a part of one.
  Staged read(int input, const Tile& tile, Buffer& buffer) const;
  Staged place_for(int output, const Tile& tile, Buffer& buffer) const;
  void write(int output, const Tile& tile, Buffer& buffer) const;
  // Between an operand's subtile of one line, and other memory than the buffer.
  void copy_line(int operand, const Tile& tile, char* line) const {
    copy(operand, tile, {line, 0}, distance_to_next(operand, tile));
  }

  bool is_in_place(int operand, const Tile& tile) const;
  // The distance from one tile's input to another's, if the loops read both in place, or else 0.
  int64_t distance(const Tile& from, const Tile& to) const;

  // An exclusive scan does not read a sequence's last element.
  int unread(const Tile& tile) const {
    return problem_.exclusive && tile.start + tile.length == problem_.length() ? 1 : 0;
  }

 private:
  struct Slot {
    bool keeps_bits;
    bool has_dense_lines;
    bool is_transposed;
    int offset;  // in the buffer
  };

  bool is_straight(const Tile& tile) const;
  char* first_element(int operand, const Tile& tile) const;
  // These lead to the tile's elements if it is straight.
  Lines lines_of(int operand, const Tile& tile) const;
  Lines lines_in(Buffer& buffer, int operand, const Tile& tile) const;
  int64_t distance_to_next(int operand, const Tile& tile) const;
  void copy(int operand, const Tile& tile, const Lines& buffer, int64_t ahead) const;
  void copy_through(int operand, const Tile& tile, const Lines& buffer, int64_t ahead) const;
  void move(int operand, const Tile& tile, const Lines& buffer, int64_t ahead) const;

  const Problem& problem_;
  Lineup lineup_;
  Slot slots_[kMaxOperands];
  bool is_dense_ = true;
  bool is_far_;
  int transposed_ = 0;
  int room_;
  int together_;
};

}  // namespace monofold::detail::cpu
