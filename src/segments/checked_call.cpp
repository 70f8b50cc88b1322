#include "segments/checked_call.hpp"

#include <monofold/detail/cpu/loops.hpp>
#include <monofold/error.hpp>

#include <limits>

#include "core/message.hpp"
#include "core/numbers.hpp"
#include "core/operands.hpp"
#include "segments/cpu.hpp"
#include "segments/cuda.hpp"
#include "segments/move_rows.hpp"

namespace monofold::detail {
namespace {

void run_on_gpu(const Target& target, const SegmentTable& table, const Fusion& fusion,
                const SegmentCall& call) {
  const auto run = [&](const Rows& rows) {
    gpu::run_segments(*target.queue(), fusion.source(call.problem), call, rows.on_gpu);
  };
  if (!table.unplanned_offsets) return run(call.reverse ? table.mirrored_rows : table.rows);

  Storage storage(target, Storage::Life::call);
  const Inspection inspection(target);
  const RowSource source{*table.unplanned_offsets, call.problem.length()};
  const Rows rows = plan_rows(target, storage, source, inspection.findings());
  run(call.reverse ? plan_rows(target, storage, source, inspection.findings(), true) : rows);
}

void run_on_cpu(const SegmentTable& table, const Fusion& fusion, const SegmentCall& call) {
  int first_output = 0;
  for (int i = 0; i < fusion.size(); ++i) {
    SegmentCall own = call;
    if (fusion.size() > 1) own.problem = fusion.member_problem(call.problem, i);
    std::memcpy(own.empty.bytes, call.empty.bytes + first_output,
                sizeof(own.empty.bytes[0]) * static_cast<std::size_t>(own.problem.op.outputs));
    first_output += own.problem.op.outputs;
    cpu::run_segments(own, *fusion[i].typed().cpu, table.rows.on_cpu);
  }
}

}  // namespace

EmptyResults check_empty(std::span<const Number> empty,
                         std::span<const std::pair<const char*, DType>> outputs) {
  EmptyResults results{};
  if (empty.empty()) return results;
  if (empty.size() != 1 && empty.size() != outputs.size()) {
    throw ValueError(join("empty has ", empty.size(),
                          " numbers, but must have one, or one for each of the ", outputs.size(),
                          " outputs"));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto [name, dtype] = outputs[i];
    if (!store_if_it_fits(empty[i % empty.size()], dtype, results.bytes[i])) {
      throw ValueError(join("empty is not a value of ", dtype, ", the type of ", name));
    }
  }
  results.chosen = true;
  return results;
}

Dims with_axis_first(Dims dims, int axis) {
  for (; axis > 0; --axis) std::swap(dims[axis], dims[axis - 1]);
  return dims;
}

CheckedSegmentCall::CheckedSegmentCall(const Target& target, const SegmentRequest& request,
                                       std::span<const Op> ops,
                                       std::span<const InputView> given_inputs,
                                       const SegmentsArgument& segments,
                                       std::span<const OutputView> given_outputs)
    : fusion(ops, given_inputs, given_outputs),
      inputs(broadcast(given_inputs, fusion[0].builtin().input_names)),
      outputs(given_outputs.begin(), given_outputs.end()),
      target_(target),
      request_(request) {
  if (segments.plan != nullptr)
    SegmentTable::of(*segments.plan).storage.admit(target, fusion.input_name(0), "segments");
  const Dims shape = segmented_shape(fusion.input_name(0), inputs[0].shape(), request.axis,
                                     segments, request.task);
  std::pair<const char*, DType> described[kMaxOutputs];
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_shape(fusion.output_name(i), outputs[i], shape);
    described[i] = {fusion.output_name(i), outputs[i].dtype()};
  }
  const int axis = check_axis(request.axis, shape.size());
  fusion.check_indices_fit(outputs, inputs[0].shape()[axis]);
  const bool keeps_places = request.task != Task::reduce && request.task != Task::longer_scan;
  check_operands(target, fusion, inputs, outputs, {keeps_places && ops.size() == 1});
  empty_ = check_empty(request.empty, {described, outputs.size()});
  if (axis == 0) return;
  for (InputView& each : inputs) each = with_axis_first(each, axis);
  for (OutputView& each : outputs) each = with_axis_first(each, axis);
}

void CheckedSegmentCall::run(const SegmentTable& table, const uint8_t* starts) const {
  if (outputs[0].size() == 0) return;
  DenseCopies copies(target_);
  const SegmentCall call{request_.task,
                         request_.reverse,
                         fusion.make_problem(Family::segments, inputs, 1, outputs, copies),
                         table.order ? &*table.order : nullptr,
                         starts,
                         empty_};
  target_.queue() != nullptr ? run_on_gpu(target_, table, fusion, call)
                             : run_on_cpu(table, fusion, call);
  copies.write_back();
  if (table.drops && request_.task != Task::reduce) fill_dropped(table);
}

void CheckedSegmentCall::fill_dropped(const SegmentTable& table) const {
  const OutputView* out = outputs.data();
  for (int member = 0; member < fusion.size(); ++member) {
    const Builtin& op = fusion[member].builtin();
    for (int i = 0; i < op.output_count(); ++i) {
      const double result = op.is_index(i) ? -1
                            : request_.task == Task::log_softmax
                                ? -std::numeric_limits<double>::infinity()
                                : 0;
      put_rows(target_, result, *table.order, *out++, table.kept());
    }
  }
}

}  // namespace monofold::detail
