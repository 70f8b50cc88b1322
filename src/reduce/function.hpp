// The descriptors of reductions. See core/function.hpp.
#pragma once

#include <monofold/reduce.hpp>

#include "core/function.hpp"
#include "reduce/masking.hpp"

namespace monofold::detail {

// How many elements each result folds. Throws if an operator needs more.
int64_t check_folded_length(std::span<const Op> ops, const Dims& shape, AxisSet axes);

struct ReduceFunction {
  static constexpr const char* kName = "reduce";
  static constexpr int kArity = 5, kArrays = 1;

  explicit ReduceFunction(Arguments& in) : x(in.operands()), axes(in.axes()), keepdims(in.flag()) {}

  void infer_shape(Results& results) const {
    const Dims shape = x.shape();
    const AxisSet folded = check_axes(axes, shape.size());
    results.length = check_folded_length(x.ops, shape, folded);
    results.shape = reduced_shape(shape, folded, keepdims);
  }

  void infer_types(Results& results) const { results.add(x); }

  void run(const Device& device, Outputs out) const { reduce(device, x.ops, x.arrays, axes, out); }

  Operands x;
  Axes axes;
  bool keepdims;
};

// With `where` or `initial`.
struct ReduceWhereFunction {
  static constexpr const char* kName = "reduce_where";
  static constexpr int kArity = 7, kArrays = 4;

  explicit ReduceWhereFunction(Arguments& in)
      : x(in.operands()),
        options{in.optional_array("where"),
                in.skip_none() ? std::nullopt : std::optional(in.number("initial"))},
        axes(in.axes()),
        keepdims(in.flag()) {}

  void infer_shape(Results& results) const {
    const Dims shape = x.shape();
    const AxisSet folded = check_axes(axes, shape.size());
    check_options(x.ops, shape, options);
    results.length = check_folded_length({}, shape, folded);
    results.shape = reduced_shape(shape, folded, keepdims);
  }
  void infer_types(Results& results) const { results.add(x); }
  void run(const Device& device, Outputs out) const {
    reduce(device, x.ops, x.arrays, axes, out, options);
  }

  Operands x;
  ReduceOptions options;
  Axes axes;
  bool keepdims;
};

// Along one axis, which counts in each array by itself.
struct VecDotFunction : ReduceFunction {
  static constexpr const char* kName = "vecdot";

  explicit VecDotFunction(Arguments& in)
      : ReduceFunction(in), aligned(align_vectors(x.arrays[0], x.arrays[1], (*axes.listed())[0])) {
    x.arrays = aligned;
  }

  std::array<InputView, 2> aligned;
};

}  // namespace monofold::detail
