// The descriptors of the calls on segments. See core/function.hpp.
#pragma once

#include "segments/call.hpp"
#include "softmax/function.hpp"

namespace monofold::detail {

SegmentsArgument argument_of(const Segments& segments);

// That of the outputs, for inputs of this shape. Throws unless the segments span them.
Dims segmented_shape(std::string_view name, Dims shape, const SegmentsArgument& segments,
                     Task task);

struct SegmentedOperands {
  static constexpr int kArrays = 1;

  explicit SegmentedOperands(Arguments& in)
      : x(in.operands()), shape(x.shape()), segments(in.segments(x.names[0], shape)) {}

  void infer_shape_of(Task task, Results& results) const {
    results.shape = segmented_shape(x.names[0], shape, segments, task);
    results.length = shape[0];
  }

  Operands x;
  Dims shape;
  SegmentsArgument segments;
};

struct SegmentReduceFunction : SegmentedOperands {
  static constexpr const char* kName = "segment_reduce";
  static constexpr int kArity = 5;

  explicit SegmentReduceFunction(Arguments& in)
      : SegmentedOperands(in),
        empty(in.skip_none() ? std::vector<Number>() : in.numbers("empty")) {}

  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;

  void run(const Device& device, Outputs out) const {
    segment_reduce(device, x.ops, x.arrays, *segments.plan, out, empty);
  }

  std::vector<Number> empty;
};

struct SegmentScanFunction : SegmentedOperands {
  static constexpr const char* kName = "segment_scan";
  static constexpr int kArity = 7;

  explicit SegmentScanFunction(Arguments& in) : SegmentedOperands(in), options(in.scan_options()) {}

  void infer_shape(Results& results) const { infer_shape_of(task_of(options), results); }
  void infer_types(Results& results) const { results.add(x); }

  void run(const Device& device, Outputs out) const {
    segment_scan(device, x.ops, x.arrays, *segments.plan, out, options);
  }

  ScanOptions options;
};

template <SoftmaxForm Form>
struct SegmentSoftmaxFunction {
  static constexpr bool kIsLog = Form == SoftmaxForm::log;
  static constexpr const char* kName = kIsLog ? "segment_log_softmax" : "segment_softmax";
  static constexpr int kArity = 3, kArrays = 1;

  explicit SegmentSoftmaxFunction(Arguments& in)
      : x(in.array("x")), segments(in.segments("x", x.shape())), chosen(in.dtype()) {}

  void infer_shape(Results& results) const {
    results.shape = segmented_shape("x", x.shape(), segments, Task::softmax);
  }

  void infer_types(Results& results) const { results.add(softmax_type(x.dtype(), chosen)); }

  void run(const Device& device, Outputs out) const {
    (kIsLog ? segment_log_softmax : segment_softmax)(device, x, *segments.plan, out[0]);
  }

  const InputView& x;
  SegmentsArgument segments;
  std::optional<DType> chosen;
};

}  // namespace monofold::detail
