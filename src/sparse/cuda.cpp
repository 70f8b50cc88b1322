#include "sparse/cuda.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr const char* kSemiringNames[] = {"PlusTimes", "MinPlus", "MaxTimes"};

const char* order_type(const InputView* order) {
  return order == nullptr ? "InOrder" : facts(order->dtype()).spelling;
}

// The size of Summed<X>.
int sum_bytes(DType x_type) { return x_type == DType::boolean ? 8 : max(size_of(x_type), 4); }

}  // namespace

RaggedPlan plan_usual_product(const Queue& queue, const CutRows& rows, DType dtype) {
  return plan_product(rows, 1, sum_bytes(dtype), queue.facts(), tuning());
}

void narrow_indices(const Queue& queue, const NarrowArguments& arguments, DType index_type,
                    int64_t tiles) {
  queue.launch(
      queue.context().kernel({"sparse/narrow_columns", Tokens(), "NarrowTiles", index_type}),
      {tiles, kStepThreads, 1, {}}, &arguments);
}

void multiply(const Queue& queue, const SparseProduct& product, const CutRows& rows,
              const NarrowIndices& narrow) {
  const int64_t columns = product.arrays.columns;
  const int bytes = sum_bytes(product.x_type);
  const RaggedPlan plan = plan_product(rows, columns, bytes, queue.facts(), tuning());
  // As unsigned numbers, negative indices are too high as well.
  const DType index_type = size_of(product.index_type) == 4 ? DType::uint32 : DType::uint64;
  const KernelSource source("sparse/spmv", Tokens(), "Spmv",
                            kSemiringNames[static_cast<int>(product.semiring)], product.value_type,
                            product.x_type, product.y_type, index_type, order_type(product.order),
                            product_width(columns, bytes), plan.shape.threads, plan.shape.items,
                            plan.shape.resident_blocks);
  SpmvArguments arguments{plan.tiling,
                          narrow.span == plan.tiling.span ? narrow.columns : NarrowColumns{},
                          product.arrays,
                          {}};
  queue.launch_with_scratch(queue.context().kernel(source), plan.launch, arguments);
}

}  // namespace monofold::detail::gpu
