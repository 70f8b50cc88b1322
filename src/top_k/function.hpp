// The descriptor of top_k. See core/function.hpp.
#pragma once

#include "core/function.hpp"
#include "top_k/problem.hpp"

namespace monofold::detail {

struct TopKFunction {
  static constexpr const char* kName = "top_k";
  static constexpr int kArity = 4, kArrays = 1;
  static constexpr std::string_view kModes[] = {"largest", "smallest"};
  static constexpr const char* kOutputs[] = {"out.values", "out.indices"};

  explicit TopKFunction(Arguments& in)
      : x(with_an_axis(in.array("x"))),
        k(in.integer("k")),
        axis(in.integer("axis")),
        mode(static_cast<TopKMode>(in.choice("mode", kModes))) {}

  void infer_shape(Results& results) const {
    results.shape = top_k_shape(x, k, axis);
    results.length = x.shape()[check_axis(axis, x.rank())];
  }

  void infer_types(Results& results) const {
    results.add(kOutputs, {x.dtype(), results.index_type()});
  }

  void run(const Device& device, Outputs out) const {
    top_k(device, x, k, axis, out[0], out[1], mode);
  }

  static InputView with_an_axis(const InputView& x) {
    return x.rank() == 0 ? InputView(x.data(), x.dtype(), {1}, {0}) : x;
  }

  InputView x;
  int64_t k;
  int64_t axis;
  TopKMode mode;
};

}  // namespace monofold::detail
