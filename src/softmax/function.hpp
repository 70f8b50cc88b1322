// The descriptors of softmax and log_softmax. See core/function.hpp.
#pragma once

#include <monofold/softmax.hpp>

#include "core/function.hpp"
#include "softmax/form.hpp"

namespace monofold::detail {

template <SoftmaxForm Form>
struct SoftmaxFunction {
  static constexpr const char* kName = Form == SoftmaxForm::log ? "log_softmax" : "softmax";
  static constexpr int kArity = 3, kArrays = 1;

  explicit SoftmaxFunction(Arguments& in) : x(in.array("x")), axes(in.axes()), chosen(in.dtype()) {}

  void infer_shape(Results& results) const {
    check_axes(axes, x.rank());
    results.shape = x.shape();
  }

  void infer_types(Results& results) const { results.add(floating_result("x", x.dtype(), chosen)); }

  void run(const Device& device, Outputs out) const {
    Form == SoftmaxForm::log ? log_softmax(device, x, axes, out[0])
                             : softmax(device, x, axes, out[0]);
  }

  const InputView& x;
  Axes axes;
  std::optional<DType> chosen;
};

}  // namespace monofold::detail
