// Reductions with `where` or `initial`.
#pragma once

#include <monofold/reduce.hpp>

#include "core/fusion.hpp"
#include "core/target.hpp"

namespace monofold::detail {

// Throws unless these suit the operators, and inputs of that shape.
void check_options(std::span<const Op> ops, const Dims& shape, const ReduceOptions& options);

// The other arguments are checked and broadcast.
void reduce_with_options(const Target& target, std::span<const Op> ops,
                         std::span<const InputView> inputs, AxisSet folded,
                         std::span<const OutputView> outputs, const ReduceOptions& options);

}  // namespace monofold::detail
