#include <monofold/detail/cpu/loops.hpp>
#include <monofold/error.hpp>

#include "core/broadcast.hpp"
#include "core/dense_copies.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "core/operands.hpp"
#include "scan/checked_scan.hpp"
#include "segments/cpu.hpp"
#include "segments/cuda.hpp"
#include "segments/function.hpp"
#include "segments/table.hpp"

namespace monofold {
namespace detail {
namespace {

struct Request {
  Task task;
  bool reverse = false;
  std::span<const Number> empty = {};
};

// `output` gives each one's name and type.
template <class Output>
EmptyResults check_empty(std::span<const Number> empty, std::size_t outputs, const Output& output) {
  EmptyResults results{};
  if (empty.empty()) return results;
  if (empty.size() != 1 && empty.size() != outputs) {
    throw ValueError(join("empty has ", empty.size(),
                          " numbers, but must have one, or one for each of the ", outputs,
                          " outputs"));
  }
  for (std::size_t i = 0; i < outputs; ++i) {
    const auto [name, dtype] = output(i);
    if (!store_if_it_fits(empty[i % empty.size()], dtype, results.bytes[i])) {
      throw ValueError(join("empty is not a value of ", dtype, ", the type of ", name));
    }
  }
  results.chosen = true;
  return results;
}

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

void run(const Device& device, const Request& request, std::span<const Op> ops,
         std::span<const InputView> inputs, const Segments& segments,
         std::span<const OutputView> outputs) {
  const Target target(device);
  const SegmentTable& table = SegmentTable::of(segments);
  const Fusion fusion(ops, inputs, outputs);
  std::vector<InputView> stretched;
  if (inputs.size() > 1) inputs = stretched = broadcast(inputs, fusion[0].builtin().input_names);
  table.storage.admit(target, fusion.input_name(0), "segments");

  const Dims shape =
      segmented_shape(fusion.input_name(0), inputs[0].shape(), argument_of(segments), request.task);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_shape(fusion.output_name(i), outputs[i], shape);
  }
  fusion.check_indices_fit(outputs, inputs[0].shape()[0]);
  const bool keeps_places = request.task != Task::reduce && request.task != Task::longer_scan;
  check_operands(target, fusion, inputs, outputs, {keeps_places && ops.size() == 1});

  DenseCopies copies(target);
  SegmentCall call{request.task, request.reverse,
                   fusion.make_problem(Family::segments, inputs, 1, outputs, copies),
                   table.order ? &*table.order : nullptr,
                   check_empty(request.empty, outputs.size(), [&](std::size_t i) {
                     return std::pair(fusion.output_name(i), outputs[i].dtype());
                   })};
  if (outputs[0].size() == 0) return;
  target.queue() != nullptr ? run_on_gpu(target, table, fusion, call)
                            : run_on_cpu(table, fusion, call);
  copies.write_back();
}

void normalize(const Device& device, Task task, const InputView& x, const Segments& segments,
               const OutputView& out) {
  check_softmax_types(x.dtype(), out.dtype());
  const Op op = "logsumexp";
  run(device, {task}, {&op, 1}, {&x, 1}, segments, {&out, 1});
}

}  // namespace

Task task_of(const ScanOptions& options) {
  check_options(options);
  if (options.include_initial) return Task::longer_scan;
  return options.exclusive ? Task::exclusive_scan : Task::scan;
}

void SegmentReduceFunction::infer_shape(Results& results) const {
  infer_shape_of(Task::reduce, results);
  // One of them may have to stand for an index.
  for (const Number& number : empty) {
    const bool is_large =
        !is_float(number.dtype()) && std::abs(complex_of(number.view()).real) > INT32_MAX;
    if (is_large) results.length = INT64_MAX;
  }
}

void SegmentReduceFunction::infer_types(Results& results) const {
  results.add(x);
  if (empty.empty()) return;
  std::vector<std::pair<const char*, DType>> outputs;
  for (const Result& result : results.all()) {
    for (std::size_t i = 0; i < result.names.size(); ++i) {
      const char* numbered = numbered_outputs(kMaxOutputs)[outputs.size()];
      outputs.emplace_back(x.ops.size() == 1 ? result.names[i] : numbered, result.types[i]);
    }
  }
  check_empty(empty, outputs.size(), [&](std::size_t i) { return outputs[i]; });
}

SegmentsArgument argument_of(const Segments& segments) {
  return {segments.num_segments(), segments.size(), SegmentTable::of(segments).order.has_value(),
          &segments};
}

Dims segmented_shape(std::string_view name, Dims shape, const SegmentsArgument& segments,
                     Task task) {
  if (shape.size() == 0) throw ValueError(join(name, " has no axis to divide into segments"));
  if (const auto size = segments.size; size && *size != shape[0]) {
    throw ValueError(join(name, " has shape ", shape, ", but the segments span ", *size,
                          " elements of its first axis"));
  }
  if (task == Task::longer_scan && segments.has_ids) {
    throw ValueError("include_initial has no place for its results in segments made from ids");
  }
  if (task == Task::reduce) shape[0] = segments.count;
  if (task == Task::longer_scan) shape[0] += segments.count;
  return shape;
}

}  // namespace detail

void segment_reduce(const Device& device, std::span<const Op> ops,
                    std::span<const InputView> inputs, const Segments& segments,
                    std::span<const OutputView> outputs, std::span<const Number> empty) {
  detail::run(device, {detail::Task::reduce, false, empty}, ops, inputs, segments, outputs);
}

void segment_scan(const Device& device, std::span<const Op> ops, std::span<const InputView> inputs,
                  const Segments& segments, std::span<const OutputView> outputs,
                  const ScanOptions& options) {
  detail::run(device, {detail::task_of(options), options.reverse}, ops, inputs, segments, outputs);
}

void segment_softmax(const Device& device, const InputView& x, const Segments& segments,
                     const OutputView& out) {
  detail::normalize(device, detail::Task::softmax, x, segments, out);
}

void segment_log_softmax(const Device& device, const InputView& x, const Segments& segments,
                         const OutputView& out) {
  detail::normalize(device, detail::Task::log_softmax, x, segments, out);
}

}  // namespace monofold
