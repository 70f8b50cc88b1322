// The descriptor of quantile. See core/function.hpp.
#pragma once

#include <monofold/detail/select/keys.hpp>
#include <monofold/quantile.hpp>

#include "core/function.hpp"

namespace monofold::detail {

struct QuantileFunction {
  static constexpr const char* kName = "quantile";
  static constexpr int kArity = 10, kArrays = 2;

  explicit QuantileFunction(Arguments& in);

  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const;

  const InputView& x;
  QuantileOptions options;
  std::vector<double> q;
  bool has_axis_for_q;
  Axes axes;
  bool keepdims;
  QuantilePart part;
  std::optional<DType> chosen;
};

}  // namespace monofold::detail
