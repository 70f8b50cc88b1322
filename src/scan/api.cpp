#include <monofold/error.hpp>

#include "accumulate/streaming.hpp"
#include "core/broadcast.hpp"
#include "core/message.hpp"
#include "core/operands.hpp"
#include "scan/checked_scan.hpp"
#include "scan/cpu.hpp"
#include "scan/cuda.hpp"

namespace monofold {
namespace detail {
namespace {

void flip(Problem& problem, const ScanOptions& options) {
  for (int i = 0; i < problem.operand_count() && problem.length() > 1; ++i) {
    Operand& array = problem.arrays.operands[i];
    const bool is_shorter = options.include_initial && i < problem.op.inputs;
    array.data += (problem.length() - (is_shorter ? 2 : 1)) * array.folded_strides[0];
    array.folded_strides[0] = -array.folded_strides[0];
  }
}

}  // namespace

int64_t only_axis(const Dims& shape) {
  if (shape.size() == 1) return 0;
  throw ValueError(join("a scan needs its axis unless the input is a vector, but that has ",
                        shape.size(), " axes"));
}

void check_options(const ScanOptions& options) {
  if (options.exclusive && options.include_initial) {
    throw ValueError(
        "exclusive and include_initial both put the empty result first: give only one");
  }
}

Dims scanned_shape(Dims shape, int64_t axis, const ScanOptions& options) {
  check_options(options);
  shape[check_axis(axis, shape.size())] += options.include_initial ? 1 : 0;
  return shape;
}

CheckedScan::CheckedScan(const Target& target, std::span<const Op> ops, const ScanInputs& inputs,
                         int64_t axis, std::span<const OutputView> outputs,
                         const ScanOptions& options)
    : fusion(ops, inputs.arrays, outputs), copies(target) {
  std::span<const InputView> arrays = inputs.arrays;
  std::vector<InputView> stretched;
  if (arrays.size() > 1) arrays = stretched = broadcast(arrays, fusion[0].builtin().input_names);
  const Dims shape = scanned_shape(arrays[0].shape(), axis, options);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_shape(fusion.output_name(i), outputs[i], shape);
  }
  fusion.check_indices_fit(outputs, arrays[0].shape()[check_axis(axis, shape.size())]);
  // The CPU runs several operators one after the other, so none may overwrite an input.
  const bool may_be_in_place = ops.size() == 1 && !options.include_initial;
  check_operands(target, fusion, arrays, outputs, {may_be_in_place, inputs.name, inputs.numbers});

  problem =
      fusion.make_problem(options.include_initial ? Family::longer_scan : Family::scan, arrays,
                          uint64_t{1} << check_axis(axis, shape.size()), outputs, copies);
  problem.exclusive = options.exclusive || options.include_initial;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    problem.constant[i] = inputs.numbers[i];
    if (inputs.numbers[i]) problem.cast[i] = problem.stored[i];
  }
  if (options.reverse) flip(problem, options);
}

void CheckedScan::run(const Target& target) const {
  if (problem.sequences() == 0 || problem.length() == 0) return;
  if (target.through() != nullptr) {
    stream(*target.through(), Streamed::scan, fusion, problem);
  } else if (target.queue() != nullptr) {
    gpu::scan(*target.queue(), fusion.source(problem), problem);
  } else {
    for (int i = 0; i < fusion.size(); ++i) {
      cpu::scan(fusion.size() == 1 ? problem : fusion.member_problem(problem, i),
                *fusion[i].typed().cpu, nullptr);
    }
  }
  copies.write_back();
}

}  // namespace detail

void scan(const Device& device, std::span<const Op> ops, std::span<const InputView> inputs,
          int64_t axis, std::span<const OutputView> outputs, const ScanOptions& options) {
  const detail::Target target(device, detail::Target::MayStream{});
  detail::CheckedScan(target, ops, {inputs}, axis, outputs, options).run(target);
}

}  // namespace monofold
