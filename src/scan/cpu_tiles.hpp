// Scans tiles of any size with one operator: by vector loops if it has them, and else by its own.
#pragma once

#include <monofold/detail/cpu/scan.hpp>

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/stage.hpp"

namespace monofold::detail::cpu {

// The totals of the subtrees before a tile: for each height, a state for each sequence.
struct Before {
  char* states;
  int stride;  // in states
};

class TileScanner {
 public:
  TileScanner(const Problem& problem, const ScanLoops& loops, const VectorForm& form);

  bool in_columns() const { return in_columns_; }
  // The most columns in a tile.
  int max_columns() const;

  // Several rows start at their first elements, and use one state for each height in turn. Only
  // if `goes_on` is `before` left as the elements after one row need it.
  // The tile that this thread takes `next` is prefetched meanwhile.
  void scan(const Tile& tile, const Before& before, bool goes_on = false,
            const Tile* next = nullptr) const;

 private:
  void scan_in_vectors(const Tile& whole, const Before& before, int64_t jump) const;
  void scan_columns(const Tile& tile, const Before& before, int64_t jump) const;
  void scan_rows_in_turn(const Tile& tile, const Before& before) const;

  const Problem& problem_;
  const ScanLoops& loops_;
  const monofold_simd::OperatorLoops& vectors_;
  std::optional<Stage> stage_;  // if the vector loops are used
  bool in_columns_;
  bool own_start_;
};

}  // namespace monofold::detail::cpu
