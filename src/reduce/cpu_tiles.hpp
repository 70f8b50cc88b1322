// Folds tiles of any size with one operator: by vector loops if it has them, and else by its own.
#pragma once

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/stage.hpp"

namespace monofold::detail::cpu {

// Room for states until the calling function returns. Folds recurse, so no frame should be larger
// than its tile needs.
#define MONOFOLD_STACK_STATES(bytes) \
  (static_cast<char*>(__builtin_alloca_with_align(static_cast<std::size_t>(bytes), 64 * 8)))

// A task takes a batch of neighbouring sequences: whole, or a part of each that is a subtree.
struct Sharing {
  int threads;
  int batch;
  int64_t part_length;
};

// Each function takes or gives one state for each sequence.
class TileFolder {
 public:
  TileFolder(const Problem& problem, const ReduceLoops& loops);

  bool in_columns() const { return in_columns_; }
  int state_bytes() const { return problem_.op.state_bytes; }
  // In these two, each sequence has so many bytes of states, which may be of other operators too.
  // The number of sequences that it takes fastest.
  int widest(int bytes) const;
  Sharing share(int widest, int bytes) const;

  void fold(const Tile& tile, char* states) const;
  void combine(int count, char* earlier, const char* later) const;
  void store(int64_t first, int count, const char* states) const;

 private:
  std::optional<Halves> split(const Tile& tile) const;
  // Whether it has the element that vector loops cannot lift.
  bool needs_own_start(const Tile& tile) const;
  void fold_subtile(const Tile& tile, char* states) const;
  void append_sums(const Panel& panel, char* states) const;

  const Problem& problem_;
  const ReduceLoops& loops_;
  const monofold_simd::OperatorLoops& vectors_;
  std::optional<Stage> stage_;  // if the vector loops are used
  bool in_columns_;
};

}  // namespace monofold::detail::cpu
