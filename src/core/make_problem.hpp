// Turns checked views into the form that plans and back ends take.
#pragma once

#include <monofold/detail/plan/problem.hpp>

#include <span>

#include "core/checks.hpp"

namespace monofold::detail {

class DenseCopies;

enum class Family {
  reduce,
  scan,
  longer_scan,   // whose outputs have one more element along the axis, as the problem then has
  chunk_reduce,  // as those of a chunk, whose sequences must stay in C order
  chunk_scan,
  segments,  // along axis 0, where the outputs have any extent
};

// The inputs have one shape. A scan's outputs have it too; a reduction's have it with the folded
// axes dropped, or kept with extent 1. Inputs are not cast. If the arrays have too many axes, the
// problem is about copies of them.
Problem make_problem(Family family, const OperatorFacts& op, std::span<const InputView> inputs,
                     AxisSet folded, std::span<const OutputView> outputs, DenseCopies& copies);

}  // namespace monofold::detail
