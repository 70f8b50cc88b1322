// Folds by the general vector path. Its lanes are sequences, or else parts of one.
#pragma once

#include "runtime/cpu/packs.hpp"

namespace monofold::detail::cpu {

class LaneFolder {
 public:
  // A shorter row is not worth spreading over the lanes.
  static constexpr int kShortestRow = 8 * kPackLanes;

  // A longer one is, even if there are rows enough to fill them.
  static constexpr int kLongRow = 2048;

  // The stage has the operator's inputs.
  LaneFolder(const Problem& problem, const Loops& loops, const Lanes& lanes, const Stage& stage)
      : problem_(problem), loops_(loops), lanes_(lanes), stage_(stage) {}

  // The most sequences that it takes at once in columns, and elements in a row.
  int widest() const;
  int64_t longest_row() const;

  // These two take a subtile's sequences, and any subtree of their elements. The second takes all,
  // and writes the results.
  void fold_columns(const Tile& tile, char* states) const;
  void reduce_columns(const Tile& tile, const Stage& results) const;

  // Of a subtile whose length is a power of two.
  void fold_rows(const Tile& subtile, char* states) const;

 private:
  const Problem& problem_;
  const Loops& loops_;
  const Lanes& lanes_;
  const Stage& stage_;
};

}  // namespace monofold::detail::cpu
