#include <monofold/error.hpp>

#include "core/message.hpp"
#include "core/numbers.hpp"
#include "scan/checked_scan.hpp"
#include "segments/checked_call.hpp"

namespace monofold {
namespace detail {
namespace {

void run_on_segments(const Device& device, const SegmentRequest& request, std::span<const Op> ops,
                     std::span<const InputView> inputs, const Segments& segments,
                     std::span<const OutputView> outputs) {
  const Target target(device);
  CheckedSegmentCall(target, request, ops, inputs, argument_of(segments), outputs)
      .run(SegmentTable::of(segments));
}

void normalize(const Device& device, Task task, const InputView& x, const Segments& segments,
               const OutputView& out) {
  check_floating_result("x", x.dtype(), out.dtype());
  const Op op = "logsumexp";
  run_on_segments(device, {task, segments.axis()}, {&op, 1}, {&x, 1}, segments, {&out, 1});
}

}  // namespace

Task task_of(const ScanOptions& options) {
  check_options(options);
  if (options.include_initial) return Task::longer_scan;
  return options.exclusive ? Task::exclusive_scan : Task::scan;
}

void infer_reduced_types(const Operands& x, std::span<const Number> empty, Results& results) {
  // One of them may have to stand for an index.
  for (const Number& number : empty) {
    const bool is_large =
        !is_float(number.dtype()) && std::abs(complex_of(number.view()).real) > INT32_MAX;
    if (is_large) results.length = INT64_MAX;
  }
  results.add(x);
  if (empty.empty()) return;
  std::vector<std::pair<const char*, DType>> outputs;
  for (const Result& result : results.all()) {
    for (std::size_t i = 0; i < result.names.size(); ++i) {
      const char* numbered = numbered_outputs(kMaxOutputs)[outputs.size()];
      outputs.emplace_back(x.ops.size() == 1 ? result.names[i] : numbered, result.types[i]);
    }
  }
  check_empty(empty, outputs);
}

SegmentsArgument argument_of(const Segments& segments) {
  return {segments.num_segments(), segments.size(), SegmentTable::of(segments).order.has_value(),
          &segments};
}

std::optional<int64_t> extent_along(const Dims& shape, int64_t axis) {
  if (axis < -shape.size() || axis >= shape.size()) return {};
  return shape[check_axis(axis, shape.size())];
}

Dims segmented_shape(std::string_view name, Dims shape, int64_t axis,
                     const SegmentsArgument& segments, Task task) {
  if (shape.size() == 0) throw ValueError(join(name, " has no axis to divide into segments"));
  const int along = check_axis(axis, shape.size());
  if (const auto size = segments.size; size && *size != shape[along]) {
    throw ValueError(join(name, " has shape ", shape, ", but the segments span ", *size,
                          " elements of its ", along == 0 ? "first axis" : join("axis ", along)));
  }
  if (task == Task::longer_scan && segments.has_ids) {
    throw ValueError("include_initial has no place for its results in segments made from ids");
  }
  if (task == Task::reduce) shape[along] = segments.count;
  if (task == Task::longer_scan) shape[along] += segments.count;
  return shape;
}

}  // namespace detail

void segment_reduce(const Device& device, std::span<const Op> ops,
                    std::span<const InputView> inputs, const Segments& segments,
                    std::span<const OutputView> outputs, std::span<const Number> empty) {
  detail::run_on_segments(device, {detail::Task::reduce, segments.axis(), false, empty}, ops,
                          inputs, segments, outputs);
}

void segment_scan(const Device& device, std::span<const Op> ops, std::span<const InputView> inputs,
                  const Segments& segments, std::span<const OutputView> outputs,
                  const ScanOptions& options) {
  detail::run_on_segments(device, {detail::task_of(options), segments.axis(), options.reverse}, ops,
                          inputs, segments, outputs);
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
