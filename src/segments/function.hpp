// The descriptors of the calls on segments and ids. See core/function.hpp.
#pragma once

#include <monofold/scatter.hpp>

#include "segments/call.hpp"
#include "softmax/function.hpp"

namespace monofold::detail {

SegmentsArgument argument_of(const Segments& segments);

// Nothing if there is no such axis.
std::optional<int64_t> extent_along(const Dims& shape, int64_t axis);

// That of the outputs, for inputs of this shape. Throws unless the segments span them.
Dims segmented_shape(std::string_view name, Dims shape, int64_t axis,
                     const SegmentsArgument& segments, Task task);

void infer_reduced_types(const Operands& x, std::span<const Number> empty, Results& results);

inline std::vector<Number> read_empty(Arguments& in) {
  return in.skip_none() ? std::vector<Number>() : in.numbers("empty");
}

inline IdOptions read_id_options(Arguments& in) {
  return {in.integer("axis"), in.skip_none() ? std::nullopt : std::optional(in.integer("ignore")),
          in.flag()};
}

struct SegmentedOperands {
  static constexpr int kArrays = 1;

  explicit SegmentedOperands(Arguments& in)
      : x(in.operands()),
        shape(x.shape()),
        axis(in.integer("axis")),
        segments(in.segments(x.names[0], extent_along(shape, axis))) {}

  void infer_shape_of(Task task, Results& results) const {
    results.shape = segmented_shape(x.names[0], shape, axis, segments, task);
    results.length = shape[check_axis(axis, shape.size())];
  }

  Operands x;
  Dims shape;
  int64_t axis;
  SegmentsArgument segments;
};

struct SegmentReduceFunction : SegmentedOperands {
  static constexpr const char* kName = "segment_reduce";
  static constexpr int kArity = 6;

  explicit SegmentReduceFunction(Arguments& in) : SegmentedOperands(in), empty(read_empty(in)) {}

  void infer_shape(Results& results) const { infer_shape_of(Task::reduce, results); }
  void infer_types(Results& results) const { infer_reduced_types(x, empty, results); }

  void run(const Device& device, Outputs out) const {
    segment_reduce(device, x.ops, x.arrays, segments.plan->along(axis), out, empty);
  }

  std::vector<Number> empty;
};

struct SegmentScanFunction : SegmentedOperands {
  static constexpr const char* kName = "segment_scan";
  static constexpr int kArity = 8;

  explicit SegmentScanFunction(Arguments& in) : SegmentedOperands(in), options(in.scan_options()) {}

  void infer_shape(Results& results) const { infer_shape_of(task_of(options), results); }
  void infer_types(Results& results) const { results.add(x); }

  void run(const Device& device, Outputs out) const {
    segment_scan(device, x.ops, x.arrays, segments.plan->along(axis), out, options);
  }

  ScanOptions options;
};

struct SegmentRecurrenceFunction {
  static constexpr const char* kName = "segment_recurrence";
  static constexpr int kArity = 9, kArrays = 3;

  explicit SegmentRecurrenceFunction(Arguments& in);

  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;

  void run(const Device& device, Outputs out) const {
    segment_recurrence(device, a, b, segments.plan->along(axis), out[0], initial, options);
  }

  const InputView& a;
  const InputView& b;
  DType type;  // of all three
  ArrayOrNumber initial;
  std::optional<DType> chosen;
  Dims shape;
  int64_t axis;
  SegmentsArgument segments;
  ScanOptions options;
};

template <SoftmaxForm Form>
struct SegmentSoftmaxFunction {
  static constexpr bool kIsLog = Form == SoftmaxForm::log;
  static constexpr const char* kName = kIsLog ? "segment_log_softmax" : "segment_softmax";
  static constexpr int kArity = 4, kArrays = 1;

  explicit SegmentSoftmaxFunction(Arguments& in)
      : x(in.array("x")),
        axis(in.integer("axis")),
        segments(in.segments("x", extent_along(x.shape(), axis))),
        chosen(in.dtype()) {}

  void infer_shape(Results& results) const {
    results.shape = segmented_shape("x", x.shape(), axis, segments, Task::softmax);
  }

  void infer_types(Results& results) const { results.add(floating_result("x", x.dtype(), chosen)); }

  void run(const Device& device, Outputs out) const {
    (kIsLog ? segment_log_softmax : segment_softmax)(device, x, segments.plan->along(axis), out[0]);
  }

  const InputView& x;
  int64_t axis;
  SegmentsArgument segments;
  std::optional<DType> chosen;
};

struct ScatterReduceFunction {
  static constexpr const char* kName = "scatter_reduce";
  static constexpr int kArity = 9, kArrays = 4;

  explicit ScatterReduceFunction(Arguments& in)
      : x(in.operands()),
        ids(in.array("ids")),
        size(in.integer("size")),
        options(read_id_options(in)),
        empty(read_empty(in)) {}

  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;

  void run(const Device& device, Outputs out) const {
    scatter_reduce(device, x.ops, x.arrays, ids, out, options, empty);
  }

  Operands x;
  const InputView& ids;
  int64_t size;
  IdOptions options;
  std::vector<Number> empty;
};

struct TakeFunction {
  static constexpr const char* kName = "take";
  static constexpr int kArity = 5, kArrays = 2;

  explicit TakeFunction(Arguments& in)
      : x(in.array("x")), ids(in.array("ids")), options(read_id_options(in)) {}

  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const { take(device, x, ids, out[0], options); }

  const InputView& x;
  const InputView& ids;
  IdOptions options;
};

}  // namespace monofold::detail
