// The descriptors of scans. See core/function.hpp.
#pragma once

#include "core/function.hpp"
#include "scan/checked_scan.hpp"

namespace monofold::detail {

struct ScanAlongFunction {
  static constexpr const char* kName = "scan";
  static constexpr int kArity = 7, kArrays = 1;

  explicit ScanAlongFunction(Arguments& in)
      : x(in.operands()),
        shape(x.shape()),
        axis(in.skip_none() ? only_axis(shape) : in.integer("axis")),
        options(in.scan_options()) {
    if (shape.size() > 0) return;
    // One number passes for a vector.
    shape = {1};
    for (const InputView& each : x.arrays) vectors.push_back({each.data(), each.dtype(), {1}, {0}});
    x.arrays = vectors;
  }

  void infer_shape(Results& results) const {
    results.shape = scanned_shape(shape, axis, options);
    results.length = shape[check_axis(axis, shape.size())];
  }

  void infer_types(Results& results) const { results.add(x); }

  void run(const Device& device, Outputs out) const {
    scan(device, x.ops, x.arrays, axis, out, options);
  }

  Operands x;
  Dims shape;
  int64_t axis;
  ScanOptions options;
  std::vector<InputView> vectors;
};

// Promotes `type` by the argument, as NumPy would.
ArrayOrNumber read_promoting(Arguments& in, const char* name, DType& type);

struct RecurrenceFunction {
  static constexpr const char* kName = "linear_recurrence";
  static constexpr int kArity = 8, kArrays = 3;

  explicit RecurrenceFunction(Arguments& in);

  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;

  void run(const Device& device, Outputs out) const {
    linear_recurrence(device, a, b, axis, out[0], initial, options);
  }

  const InputView& b;
  DType type;  // of all three
  ArrayOrNumber a;
  std::optional<ArrayOrNumber> initial;
  std::optional<DType> chosen;
  Dims shape;
  int64_t axis;
  ScanOptions options;
};

// The gradients of a recurrence of arrays of one shape and type, and of its initial states. Without
// `b`, that of `a` is empty.
struct RecurrenceGradientFunction {
  static constexpr const char* kName = "recurrence_gradient";
  static constexpr int kArity = 7, kArrays = 4;
  static constexpr const char* kOutputs[] = {"out.b", "out.a", "out.initial"};

  explicit RecurrenceGradientFunction(Arguments& in);
  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const;

  const InputView& grad;
  std::optional<InputView> b;
  const InputView& a;
  std::optional<InputView> initial;
  int64_t axis;
  bool reverse;
  bool starts_with_initial;  // as an exclusive one's results do
};

}  // namespace monofold::detail
