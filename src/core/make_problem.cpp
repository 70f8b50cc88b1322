#include "core/make_problem.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/dense_copies.hpp"

namespace monofold::detail {
namespace {

struct Axis {
  int64_t extent;
  int64_t strides[kMaxOperands];
};

// The axes longer than 1, the fastest first.
class AxisList {
 public:
  void push_back(const Axis& axis) {
    if (axis.extent != 1) axes_[size_++] = axis;
  }

  Axis* begin() { return axes_; }
  Axis* end() { return axes_ + size_; }

  // Merges neighbours that every operand walks as one, and writes the result into the problem.
  // False if more than `most` remain.
  bool merge_into(Problem& problem, Extents& merged, int64_t (Operand::*strides)[kMaxAxes],
                  int most) {
    const std::span operands(problem.arrays.operands,
                             static_cast<std::size_t>(problem.operand_count()));
    merged.count = 1;
    for (const Axis& axis : *this) merged.count *= axis.extent;
    if (merged.count <= 1) {
      merged = {merged.count, 1, {merged.count}};
      return true;
    }
    for (const Axis& axis : *this) {
      const int last = merged.rank - 1;
      bool continues = last >= 0;
      for (std::size_t i = 0; continues && i < operands.size(); ++i) {
        continues = axis.strides[i] == (operands[i].*strides)[last] * merged.extents[last];
      }
      if (continues) {
        merged.extents[last] *= axis.extent;
        continue;
      }
      if (merged.rank == most) return false;
      for (std::size_t i = 0; i < operands.size(); ++i) {
        (operands[i].*strides)[merged.rank] = axis.strides[i];
      }
      merged.extents[merged.rank++] = axis.extent;
    }
    return true;
  }

 private:
  Axis axes_[Dims::kCapacity];
  int size_ = 0;
};

// The first operand that is not broadcast over the sequences, if there is one.
int leading_operand(AxisList& kept, int candidates) {
  for (int i = 0; i < candidates; ++i) {
    if (std::ranges::all_of(kept, [&](const Axis& axis) { return axis.strides[i] != 0; })) return i;
  }
  return 0;
}

// Sequences may be taken in any order, so take them as they lie in memory.
void order_by_address(AxisList& kept, Problem& problem, int leader) {
  for (Axis& axis : kept) {
    if (axis.strides[leader] >= 0 || axis.extent == 0) continue;
    for (int i = 0; i < problem.operand_count(); ++i) {
      problem.arrays.operands[i].data += (axis.extent - 1) * axis.strides[i];
      axis.strides[i] = -axis.strides[i];
    }
  }
  // A stride of 0 wraps around, and goes last.
  std::ranges::sort(
      kept, {}, [&](const Axis& axis) { return static_cast<uint64_t>(axis.strides[leader] - 1); });
}

// False if the arrays have too many axes.
bool lay_out(Problem& problem, Family family, std::span<const InputView> inputs, AxisSet folded,
             std::span<const OutputView> outputs) {
  const OperatorFacts& op = problem.op;
  const bool reduces = family == Family::reduce || family == Family::chunk_reduce;
  const auto view = [&](int operand) -> const InputView& {
    const auto i = static_cast<std::size_t>(operand);
    return i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
  };
  for (int i = 0; i < problem.operand_count(); ++i) {
    Operand& operand = problem.arrays.operands[i];
    operand.data = static_cast<char*>(const_cast<void*>(view(i).data()));
    operand.lowest = view(i).lowest();
    operand.end = view(i).end();
    operand.folded_strides[0] = size_of(view(i).dtype());
    problem.stored[i] = view(i).dtype();
    if (i < std::min(op.inputs, kMaxInputs)) problem.cast[i] = view(i).dtype();
  }

  AxisList kept_axes;
  AxisList folded_axes;
  const Dims& shape = family == Family::longer_scan ? outputs[0].shape() : inputs[0].shape();
  int kept_before = shape.size() - static_cast<int>(folded.count());
  for (int index = shape.size() - 1; index >= 0; --index) {
    const bool is_folded = folded[static_cast<std::size_t>(index)];
    if (!is_folded) --kept_before;
    Axis axis{shape[index], {}};
    for (int i = 0; i < problem.operand_count(); ++i) {
      if (is_folded && i >= op.inputs && reduces) continue;
      axis.strides[i] =
          view(i).byte_strides()[view(i).rank() == shape.size() ? index : kept_before];
    }
    (is_folded ? folded_axes : kept_axes).push_back(axis);
  }

  // A reduction's outputs are too small to matter.
  const int candidates = reduces ? op.inputs : problem.operand_count();
  const bool is_chunk = family == Family::chunk_reduce || family == Family::chunk_scan;
  if (!is_chunk) order_by_address(kept_axes, problem, leading_operand(kept_axes, candidates));
  Layout& layout = problem.arrays.layout;
  // The GPU takes a chunk's tiles as one more axis.
  if (!kept_axes.merge_into(problem, layout.kept, &Operand::kept_strides,
                            is_chunk ? kMaxAxes - 1 : kMaxAxes) ||
      !folded_axes.merge_into(problem, layout.folded, &Operand::folded_strides, kMaxAxes)) {
    return false;
  }
  // Merging drops an axis that is short in the inputs.
  for (int i = 0; family == Family::segments && i < problem.operand_count(); ++i) {
    problem.arrays.operands[i].folded_strides[0] = view(i).byte_strides()[0];
  }
  return true;
}

}  // namespace

Problem make_problem(Family family, const OperatorFacts& op, std::span<const InputView> inputs,
                     AxisSet folded, std::span<const OutputView> outputs, DenseCopies& copies) {
  Problem problem{};
  problem.op = op;
  if (lay_out(problem, family, inputs, folded, outputs)) return problem;

  const int rank = inputs[0].rank();
  std::vector<InputView> dense_inputs;
  std::vector<OutputView> dense_outputs;
  for (const InputView& each : inputs) dense_inputs.push_back(copies.of_input(each, rank, folded));
  for (const OutputView& each : outputs)
    dense_outputs.push_back(copies.of_output(each, rank, folded));
  problem = {};
  problem.op = op;
  lay_out(problem, family, dense_inputs, folded, dense_outputs);
  return problem;
}

}  // namespace monofold::detail
