// Sparse products on a GPU, and the forms of the column indices that they read where they can.
#pragma once

#include <monofold/detail/segments/plan.hpp>

#include "runtime/cuda/queue.hpp"
#include "sparse/product.hpp"

namespace monofold::detail::gpu {

// They serve the products whose blocks join so many partitions.
struct NarrowIndices {
  NarrowColumns columns{};
  int span = 0;
};

// For those blocks, and one column of x whose elements have this size.
struct StagedIndices {
  GatherPlan plan;
  int span;
  int element_bytes;
};

// For one column of x, whose elements have this type.
RaggedPlan plan_usual_product(const Queue& queue, const CutRows& rows, DType dtype);

void narrow_indices(const Queue& queue, const NarrowArguments& arguments, DType index_type,
                    int64_t tiles);

void multiply(const Queue& queue, const SparseProduct& product, const CutRows& rows,
              const NarrowIndices& narrow, const std::optional<StagedIndices>& staged);

void sampled_vecdot(const Queue& queue, const SampledArrays& arrays, DType dtype);

}  // namespace monofold::detail::gpu
