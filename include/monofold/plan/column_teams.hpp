// Splits long columns among blocks.
#pragma once

#include <monofold/plan/launch.hpp>
#include <monofold/plan/problem.hpp>
#include <monofold/plan/reduce_tilings.hpp>

namespace monofold::detail {

// What a reduction may ask for, so that it has under 1% of its input plus 1 MiB after rounding.
inline int64_t scratch_allowance(const Problem& problem) {
  return (problem.sequences() * problem.length() / 100 * problem.input_bytes() + (1 << 20)) / 8 * 7;
}

// Completes `teams`, of which `across` and `down` are set, and the launch's blocks and scratch.
// Each of the `strips` takes `steps`. Returns the steps for each part: `wanted`, a power of two,
// or more if the scratch memory would be too much.
inline int64_t split_columns(const Problem& problem, int64_t strips, int64_t steps, int64_t wanted,
                             int state_bytes, ColumnTeams& teams, Launch& launch) {
  teams.group_height = floor_log2(teams.down * kPartsPerThread);
  for (int64_t part_steps = wanted;; part_steps *= 2) {
    const auto parts = static_cast<int>(ceil_div(steps, part_steps));
    teams.groups = gather_groups(parts, teams.group_height);
    const int64_t totals = strips * (parts + teams.groups - 1) * teams.across.value();
    launch.scratch = {strips * teams.groups, 0, totals * state_bytes};
    if (parts == 1 ||
        launch.scratch.plain_bytes + 4 * launch.scratch.tickets <= scratch_allowance(problem)) {
      teams.parts = Divisor(parts);
      launch.blocks = strips * parts;
      return part_steps;
    }
  }
}

}  // namespace monofold::detail
