#include "sparse/cuda.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr const char* kSemiringNames[] = {"PlusTimes", "MinPlus", "MaxTimes"};

const char* order_type(const InputView* order) {
  return order == nullptr ? "InOrder" : facts(order->dtype()).spelling;
}

// The size of Summed<X>.
int sum_bytes(DType x_type) { return x_type == DType::boolean ? 8 : max(size_of(x_type), 4); }

// How many neighbouring columns one instruction can move.
int packet_width(const DenseColumns& array, int64_t columns, DType dtype) {
  if (array.column_stride != size_of(dtype)) return 1;
  const int64_t starts = reinterpret_cast<int64_t>(array.data) | array.row_stride;
  return max(common_alignment(starts | columns * size_of(dtype)) / size_of(dtype), 1);
}

void stage_columns(const Queue& queue, const StagedIndices& staged, const ProductArrays& arrays,
                   void* to) {
  const int bytes = staged.element_bytes;
  const DType bits = bytes == 2 ? DType::uint16 : DType::uint32;
  const StagingArguments arguments{staged.plan, arrays.x.data, arrays.x.row_stride,
                                   arrays.last_index + 1, to};
  queue.launch(
      queue.context().kernel({"sparse/stage_columns", Tokens(), "StageColumns", bits}),
      {queue.facts().multiprocessors, kStagingThreads, 1, {}, staged.plan.panel_width * bytes},
      &arguments);
}

void multiply_strips(const Queue& queue, const SparseProduct& product, const CutRows& rows) {
  const ProductArrays& arrays = product.arrays;
  const Tuning& numbers = tuning();
  const int width = min(min(packet_width(arrays.x, arrays.columns, product.x_type),
                            packet_width(arrays.y, arrays.columns, product.y_type)),
                        floor_pow2(numbers.strip_state_bytes / sum_bytes(product.x_type)));
  const int state_bytes = width * sum_bytes(product.x_type);
  const StripPlan plan =
      plan_strips(rows, arrays.columns / width, state_bytes, queue.facts(), numbers);
  const KernelSource source("sparse/spmm", Tokens(), "Spmm",
                            kSemiringNames[static_cast<int>(product.semiring)], product.value_type,
                            product.x_type, product.y_type, order_type(product.order), width,
                            plan.run, strip_blocks(numbers.spmm_blocks, plan.run, state_bytes));
  SpmmArguments arguments{rows, plan.tiling, arrays, {}};
  queue.launch_with_scratch(queue.context().kernel(source), plan.launch, arguments);
}

}  // namespace

void sampled_vecdot(const Queue& queue, const SampledArrays& arrays, DType dtype) {
  const int width = min(packet_width(arrays.x.array, arrays.columns, dtype),
                        packet_width(arrays.y.array, arrays.columns, dtype));
  const int64_t lanes =
      min<int64_t>(ceil_pow2(ceil_div(arrays.columns, sampled_run(size_of(dtype)))), kWarpSize);
  const SampledArguments arguments{arrays, floor_log2(lanes)};
  queue.launch(queue.context().kernel({"sparse/sampled", Tokens(), "SampledVecdot", dtype, width}),
               {ceil_div(arrays.pairs * lanes, kStepThreads), kStepThreads, 1, {}}, &arguments);
}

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
              const NarrowIndices& narrow, const std::optional<StagedIndices>& staged) {
  const int64_t columns = product.arrays.columns;
  if (product.has_many_columns) return multiply_strips(queue, product, rows);
  const int bytes = sum_bytes(product.x_type);
  RaggedPlan plan = plan_product(rows, columns, bytes, queue.facts(), tuning());
  const bool stages = staged && columns == 1 && staged->span == plan.tiling.span &&
                      staged->element_bytes == size_of(product.x_type);
  // As unsigned numbers, negative indices are too high as well.
  const DType index_type = size_of(product.index_type) == 4 ? DType::uint32 : DType::uint64;
  const KernelSource source("sparse/spmv", Tokens(), "Spmv",
                            kSemiringNames[static_cast<int>(product.semiring)], product.value_type,
                            product.x_type, product.y_type, index_type, order_type(product.order),
                            product_width(columns, bytes), plan.shape.threads, plan.shape.items,
                            plan.shape.resident_blocks, stages);
  SpmvArguments arguments{plan.tiling,
                          narrow.span == plan.tiling.span ? narrow.columns : NarrowColumns{},
                          stages ? staged->plan : GatherPlan{},
                          product.arrays,
                          {}};
  const LoadedKernel kernel = queue.context().kernel(source);
  if (!stages) return queue.launch_with_scratch(kernel, plan.launch, arguments);

  plan.launch.scratch.plain_bytes = rows.entries * staged->element_bytes;
  Lease lease(queue, plan.launch.scratch);
  arguments.scratch = lease.scratch();
  stage_columns(queue, *staged, product.arrays, lease.scratch().plain);
  lease.mark_use(queue);
  queue.launch(kernel, plan.launch, &arguments);
  lease.mark_use(queue);
}

}  // namespace monofold::detail::gpu
