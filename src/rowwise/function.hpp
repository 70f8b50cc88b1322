// The descriptors of the norms, cross_entropy and the fused gradients. See core/function.hpp.
#pragma once

#include <monofold/logits.hpp>
#include <monofold/norm.hpp>

#include "core/function.hpp"

namespace monofold::detail {

// Its arguments are x, the weight, the bias, the axes, eps and the type.
struct NormArguments {
  static constexpr int kArity = 6, kArrays = 3;

  explicit NormArguments(Arguments& in);
  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;

  const InputView& x;
  NormOptions options;
  std::optional<DType> chosen;
};

struct RmsNormFunction : NormArguments {
  static constexpr const char* kName = "rms_norm";
  using NormArguments::NormArguments;
  void run(const Device& device, Outputs out) const { rms_norm(device, x, out[0], options); }
};

struct LayerNormFunction : NormArguments {
  static constexpr const char* kName = "layer_norm";
  using NormArguments::NormArguments;
  void run(const Device& device, Outputs out) const { layer_norm(device, x, out[0], options); }
};

// The gradients of x, the weight and the bias. One that is not wanted is an empty vector.
struct NormGradientFunction {
  static constexpr const char* kName = "norm_gradient";
  static constexpr int kArity = 9, kArrays = 4;
  static constexpr const char* kOutputs[] = {"out.x", "out.weight", "out.bias"};

  explicit NormGradientFunction(Arguments& in);
  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const;

  const InputView& grad;
  NormArguments norm;  // which has a bias only if its gradient is wanted
  bool centres;
  bool wants_weight;
};

// With `keeps_sums`, it also gives what its gradient needs of each row.
struct CrossEntropyFunction {
  static constexpr const char* kName = "cross_entropy";
  static constexpr int kArity = 6, kArrays = 2;
  static constexpr const char* kOutputs[] = {"out.loss", "out.largest", "out.rest"};

  explicit CrossEntropyFunction(Arguments& in);
  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const;

  const InputView& logits;
  const InputView& target;
  CrossEntropyOptions options;
  std::optional<DType> chosen;
  bool keeps_sums;
};

// One of the programs of rowwise/gradients.hpp, on inputs that broadcast together. The elements of
// the first are cast to the type of the second, which is the result's gradient.
struct RowGradientFunction {
  static constexpr const char* kName = "row_gradient";
  static constexpr int kArity = 10, kArrays = 5;

  explicit RowGradientFunction(Arguments& in);
  void infer_shape(Results& results) const;
  void infer_types(Results& results) const { results.add(chosen.value_or(inputs[0].dtype())); }
  void run(const Device& device, Outputs out) const;

  std::vector<InputView> inputs;
  int program;
  Axes axes;
  double ddof;
  std::optional<int64_t> ignored;
  std::optional<DType> chosen;
};

}  // namespace monofold::detail
