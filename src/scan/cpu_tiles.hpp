// Scans tiles of any size with one operator, by the fastest loops that it has for their layout.
#pragma once

#include <optional>

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/panels.hpp"
#include "scan/cpu_lanes.hpp"

namespace monofold::detail::cpu {

class TileScanner {
 public:
  TileScanner(const Problem& problem, const Loops& loops);

  bool in_columns() const { return stage_ && stage_->in_columns(); }
  // The most columns in a tile, or how many rows go along together.
  int widest() const;

  // `before` has room for `stride` sequences. Further rows start at their first elements, and take
  // that room in turn. Only if it `goes_on` is it left as the elements after the tile need it.
  // The tile that this thread takes `next` is prefetched meanwhile.
  void scan(const Tile& tile, const Before& before, bool goes_on = false,
            const Tile* next = nullptr) const;

 private:
  void scan_rows(const Tile& tile, const Before& before, bool goes_on, int64_t jump) const;
  void scan_in_vectors(const Tile& subtile, const Before& before, bool are_whole,
                       int64_t jump) const;
  void scan_in_blocks(const Tile& tile, const Before& before) const;
  void scan_block(int64_t sequence, int64_t first, int count, const Before& before) const;
  Before from(const Before& before, int64_t sequence) const;

  const Problem& problem_;
  const Loops& loops_;
  const monofold_simd::OperatorLoops& vectors_;
  const Lanes* lanes_ = nullptr;  // if the general vector path is used
  std::optional<Stage> stage_;    // if that is, or the vector loops
};

}  // namespace monofold::detail::cpu
