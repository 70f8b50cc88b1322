// Folds tiles of any size with one operator, by the fastest loops that it has for their layout.
#pragma once

#include <optional>

#include "reduce/cpu_lanes.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/panels.hpp"

namespace monofold::detail::cpu {

// A task takes a batch of neighbouring sequences: whole, or a part of each that is a subtree.
struct Sharing {
  int threads;
  int batch;
  int64_t part_length;
};

void make_identities(const Problem& problem, const BlockLoops& loops, int count, char* states);
// Writes the results of whole sequences, by the scalar loops.
void store_totals(const Problem& problem, const BlockLoops& loops, int64_t first, int count,
                  const char* states);

// Each function takes or gives one state for each sequence. A tile's elements are a subtree.
class TileFolder {
 public:
  TileFolder(const Problem& problem, const Loops& loops, bool uses_vector_loops = true);

  int state_bytes() const { return problem_.op.state_bytes; }
  // In these two, each sequence has so many bytes of states, which may be of other operators too.
  // The number of sequences that it takes fastest.
  int widest(int bytes) const;
  Sharing share(int widest, int bytes) const;

  void fold(const Tile& tile, char* states) const;
  void combine(int count, char* earlier, const char* later) const;
  void store(int64_t first, int count, const char* states) const;
  // Folds whole sequences and stores their results. `states` is room that it may use.
  void reduce(const Tile& tile, char* states) const;

  bool may_decide_early() const { return form_.fold == VectorFold::logical; }
  // Whether no later element can change any of the states.
  bool are_decided(int count, const char* states) const;

 private:
  // The scalar loops, those in src/simd/, or the general vector path.
  enum class Method { blocks, vectors, lanes };

  void choose_method();
  void use_vectors(bool in_columns, DType elements);
  bool try_narrow_rows();
  bool in_columns() const { return stage_ && stage_->in_columns(); }
  LaneFolder lane_folder() const { return {problem_, loops_, *lanes_, *stage_}; }

  void fold_down(const Tile& tile, int64_t longest, char* states) const;
  void fold_in_blocks(const Tile& tile, char* states) const;
  void fold_in_vectors(const Tile& subtile, char* totals) const;
  bool try_finish_totals(const Tile& tile, const Stage& results) const;
  int total_bytes() const;
  void fold_and_widen(const Tile& subtile, char* states) const;

  const Problem& problem_;
  const Loops& loops_;
  const Lanes* lanes_;
  VectorForm form_;
  const monofold_simd::OperatorLoops* vectors_;
  Method method_ = Method::blocks;
  std::optional<Stage> stage_;  // for the other two methods
};

}  // namespace monofold::detail::cpu
