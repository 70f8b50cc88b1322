#include <monofold/detail/matmul/plan.hpp>

#include "core/storage.hpp"
#include "matmul/cuda.hpp"
#include "matmul/product.hpp"
#include "reduce/subtrees.hpp"
#include "softmax/form.hpp"

namespace monofold::detail::gpu {
namespace {

KernelSource source_of(const MatmulPlan& plan, DType working) {
  const Product& product = plan.arguments.product;
  const auto factor = [](const Matrices& matrices, const FactorPackets& packets) {
    return Tokens("Factor<", matrices.type, ", ", packets.along_lines, ", ", packets.width, ">");
  };
  if (plan.has_few_rows) {
    return {"matmul/few_rows",
            Tokens(),
            "MatmulFewRows",
            factor(product.a, plan.a),
            factor(product.b, plan.b),
            working,
            product.out.type,
            plan.threads,
            plan.rows,
            plan.columns,
            plan.lanes,
            plan.groups,
            product.windows != nullptr};
  }
  return {"matmul/tiles",
          Tokens(),
          "MatmulTiles",
          factor(product.a, plan.a),
          factor(product.b, plan.b),
          working,
          product.out.type,
          plan.rows,
          plan.threads / plan.lanes,
          plan.lanes,
          plan.resident_blocks};
}

// The rows and columns come last, and the batch's slowest axis first.
OutputView view_of(const Product& product, const Matrices& results, Dims shape, Dims strides) {
  for (int axis = product.batch.rank - 1; axis >= 0; --axis) {
    shape.push_back(product.batch.extents[axis]);
    strides.push_back(results.batch_strides[axis]);
  }
  return {results.data, results.type, with_matrix(shape, product.rows, product.columns),
          with_matrix(strides, results.line_stride, results.step_stride)};
}

}  // namespace

void multiply(const Target& target, const Product& product) {
  const Queue& queue = *target.queue();
  const DType working = working_type(product.out.type);
  MatmulPlan plan = MatmulPlanner(product, size_of(working), queue.facts(), tuning()).plan();
  const auto launch = [&] {
    queue.launch_with_scratch(queue.context().kernel(source_of(plan, working)), plan.launch,
                              plan.arguments);
  };
  if (plan.parts == 1) return launch();

  Matrices& parts = plan.arguments.product.out;
  parts = {nullptr, product.columns * size_of(working), size_of(working), {}, working};
  int64_t& bytes = plan.arguments.part_stride = product.rows * parts.line_stride;
  for (int axis = 0; axis < product.batch.rank; ++axis) {
    parts.batch_strides[axis] = bytes;
    bytes *= product.batch.extents[axis];
  }
  Storage storage(target, Storage::Life::call);
  parts.data = static_cast<char*>(storage.vector(target, DType::uint8, plan.parts * bytes).data());
  launch();
  sum_subtrees(target, view_of(product, parts, {plan.parts}, {bytes}),
               view_of(product, product.out, {}, {}));
}

void align_scores(const Queue& queue, const Scores& scores, DType working,
                  std::optional<DType> mask) {
  const KernelSource source("matmul/scores", Tokens(), "AlignScores", working,
                            mask ? Tokens(*mask) : Tokens("NoMask"));
  const int64_t blocks = ceil_div(scores.layout.kept.count, kScoreThreads / kWarpSize);
  queue.launch(queue.context().kernel(source), {blocks, kScoreThreads, 1, {}}, &scores);
}

}  // namespace monofold::detail::gpu
