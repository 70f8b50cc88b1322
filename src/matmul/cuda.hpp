#pragma once

#include <monofold/detail/matmul/scores.hpp>

#include "core/target.hpp"

namespace monofold::detail::gpu {

// The product has elements.
void multiply(const Target& target, const Product& product);

// A mask's type is missing if the mask is.
void align_scores(const Queue& queue, const Scores& scores, DType working,
                  std::optional<DType> mask);

}  // namespace monofold::detail::gpu
