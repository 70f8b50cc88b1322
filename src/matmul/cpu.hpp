#pragma once

#include <monofold/detail/matmul/scores.hpp>

#include <optional>

namespace monofold::detail::cpu {

// The product has elements.
void multiply(const Product& product);

// A mask's type is missing if the mask is.
void align_scores(const Scores& scores, DType working, std::optional<DType> mask);

}  // namespace monofold::detail::cpu
