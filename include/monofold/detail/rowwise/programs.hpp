// Every row program, by number.
#pragma once

#include <monofold/detail/rowwise/gradients.hpp>
#include <monofold/detail/rowwise/norms.hpp>

namespace monofold::detail {

// Each layer_norm follows its rms_norm.
enum class RowFunction {
  rms_norm,
  layer_norm,
  rms_norm_gradient,
  layer_norm_gradient,
  rms_norm_gradients,
  layer_norm_gradients,
  softmax_gradient,
  softmax_gradient_of_result,
  log_softmax_gradient,
  logsumexp_gradient,
  entropy_gradient,
  cross_entropy_gradient,
  var_gradient,
  // Only a GPU's plan chooses these.
  rms_norm_weight_gradient,
  layer_norm_weight_gradient,
};

template <class T>
using RowPrograms =
    Tuple<Norm<T, false>, Norm<T, true>, NormGradient<T, false, false>,
          NormGradient<T, true, false>, NormGradient<T, false, true>, NormGradient<T, true, true>,
          SoftmaxGradient<T, false>, SoftmaxGradient<T, true>, LogSoftmaxGradient<T>,
          LogSumExpGradient<T>, EntropyGradient<T>, CrossEntropyGradient<T>, VarianceGradient<T>,
          NormWeightGradient<T, false>, NormWeightGradient<T, true>>;

}  // namespace monofold::detail
