// Sparse products on the CPU: a segmented fold whose states are the products.
#pragma once

#include "segments/cpu_row_blocks.hpp"
#include "sparse/product.hpp"

namespace monofold::detail::cpu {

void multiply(const SparseProduct& product, const Rows& rows);

void sampled_vecdot(const SampledArrays& arrays, DType dtype);

}  // namespace monofold::detail::cpu
