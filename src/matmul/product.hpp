// Runs checked matrix products on either device.
#pragma once

#include <monofold/detail/matmul/product.hpp>

#include "core/target.hpp"

namespace monofold::detail {

// The arrays have the same axes before their last two. No type is wider than the working type.
// With windows, `a` has the working type.
void multiply_stacks(const Target& target, const InputView& a, const InputView& b,
                     const OutputView& out, const Window* windows = nullptr);

// The shape that the arrays' axes before their last two broadcast to.
Dims batch_shape(std::span<const InputView> arrays, std::span<const char* const> names);
Dims with_matrix(Dims batch, int64_t rows, int64_t columns);

void check_factor(std::string_view name, const InputView& array);

}  // namespace monofold::detail
