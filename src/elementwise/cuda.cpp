#include "elementwise/cuda.hpp"

#include <monofold/detail/elementwise/tiling.hpp>
#include <monofold/detail/plan/access.hpp>

namespace monofold::detail::gpu {
namespace {

// As many elements as fill a vector of the wider type, if the layout allows that; or else one.
int packet_width(const Problem& problem, DType in) {
  const Extents& axes = problem.arrays.layout.kept;
  const int width = kVectorBytes / max(size_of(in), problem.output_bytes());
  if (axes.rank > 1 && axes.extents[0] % width != 0) return 1;
  for (int i = 0; i < problem.operand_count(); ++i) {
    const Operand& array = problem.arrays.operands[i];
    const int size = problem.element_size(i);
    if (i < problem.op.inputs && array.kept_strides[0] == 0) continue;
    const int64_t starts = address_of(array) | or_of(array.kept_strides, 1, axes.rank);
    if (array.kept_strides[0] != size || common_alignment(starts) < width * size) return 1;
  }
  return width;
}

}  // namespace

void elementwise(const Queue& queue, int function, const Problem& problem) {
  int constants = 0;
  DType in{};
  for (int i = 0; i < problem.op.inputs; ++i) {
    constants |= static_cast<int>(problem.constant[i]) << i;
    if (!problem.constant[i]) in = problem.stored[i];
  }
  const int width = packet_width(problem, in);
  const KernelSource source("elementwise/elementwise", Tokens(), "Elementwise", function, in,
                            problem.stored[problem.op.inputs], width, constants);
  const int64_t blocks =
      ceil_div(problem.sequences(), kElementwiseThreads * packets_per_thread(width) * width);
  queue.launch(queue.context().kernel(source), {blocks, kElementwiseThreads, 1, {}},
               &problem.arrays);
}

}  // namespace monofold::detail::gpu
