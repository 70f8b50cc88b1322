// Moves data in and out of the general vector path (see detail/cpu/lanes.hpp).
#pragma once

#include <monofold/detail/cpu/loops.hpp>

#include "runtime/cpu/stage.hpp"

namespace monofold::detail::cpu {

inline int packs_for(int lanes) { return ceil_div(lanes, kPackLanes); }

// From `count` states that lie `stride` bytes apart to a line of them. Fewer than a pack are
// followed by copies of the first.
void pack_states(const Fields& fields, const char* states, int64_t stride, int count, char* line);
void unpack_states(const Fields& fields, const char* line, int count, char* states);

// For the operator's inputs, its outputs, or both.
Lineup lineup_of(const Loops& loops, const Problem& problem, bool in_columns, bool reads,
                 bool writes);

// A subtile of columns.
LaneLines read_lanes(const Problem& problem, const Stage& stage, const Tile& subtile,
                     Stage::Buffer& buffer);
LaneLines place_lanes(const Problem& problem, const Stage& stage, const Tile& subtile,
                      Stage::Buffer& buffer);

// Lines [first, first + count), of so many arrays.
inline LaneLines some_lines(LaneLines lines, int arrays, int first, int count) {
  for (int i = 0; i < arrays; ++i) lines.arrays[i].first += first * lines.arrays[i].stride;
  lines.number += int64_t{first} * lines.line_step;
  lines.lines = count;
  return lines;
}

// Between a dense row and kPackLanes lanes, each of which has `length` consecutive elements of it.
void spread_over_lanes(const char* row, int size, int length, char* lines);
void collect_from_lanes(const char* lines, int size, int length, char* row);

}  // namespace monofold::detail::cpu
