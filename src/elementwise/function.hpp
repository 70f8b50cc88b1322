// The descriptor of the elementwise functions. See core/function.hpp.
#pragma once

#include "core/function.hpp"
#include "elementwise/api.hpp"

namespace monofold::detail {

struct ElementwiseFunction {
  static constexpr const char* kName = "elementwise";
  static constexpr int kArity = 5, kArrays = 1;

  explicit ElementwiseFunction(Arguments& in)
      : x(in.arrays("x")), function(in.text("function")), chosen(in.dtype()) {
    const double number = in.skip_none() ? 0 : in.real("number");
    if (const auto place = in.optional_integer("place")) constant = {number, *place};
  }

  void infer_shape(Results& results) const {
    results.shape = broadcast_shape(x, numbered_inputs(static_cast<int>(x.size())));
  }

  void infer_types(Results& results) const {
    results.add(elementwise_type(function, x[0].dtype(), chosen));
  }

  void run(const Device& device, Outputs out) const {
    elementwise(device, function, x, out[0], constant);
  }

  std::span<const InputView> x;
  std::string_view function;
  std::optional<DType> chosen;
  std::optional<ConstantInput> constant;
};

}  // namespace monofold::detail
