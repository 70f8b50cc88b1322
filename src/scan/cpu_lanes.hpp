// Scans by the general vector path. Its lanes are sequences, or else subtrees of one.
#pragma once

#include "runtime/cpu/packs.hpp"

namespace monofold::detail::cpu {

// The totals of the subtrees before a tile: for each height, a state for each sequence.
struct Before {
  char* states;
  int stride;  // in states
};

// These move `before` on past the tile only if it `goes_on`. The stage has all the operands.

void scan_columns_in_lanes(const Problem& problem, const Loops& loops, const Lanes& lanes,
                           const Stage& stage, const Tile& tile, const Before& before,
                           bool goes_on);

// Takes a subtile that starts at a multiple of kPackLanes, and if it goes on also ends at one.
void scan_rows_in_lanes(const Problem& problem, const Loops& loops, const Lanes& lanes,
                        const Stage& stage, const Tile& subtile, const Before& before,
                        bool goes_on);

}  // namespace monofold::detail::cpu
