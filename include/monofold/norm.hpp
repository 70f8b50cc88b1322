// Normalisations of rows, as in a model's layers. `out` has the shape of `x`, and may be `x`
// itself. Its type is a real floating one, to which the elements are cast first.
#pragma once

#include <monofold/axes.hpp>
#include <monofold/device.hpp>

namespace monofold {

struct NormOptions {
  // Each has the shape of the normalised axes, and any real type.
  std::optional<InputView> weight = {};
  std::optional<InputView> bias = {};  // only for layer_norm
  Axes axis = -1;
  // By default 1e-6 for rms_norm, and 1e-5 for layer_norm.
  std::optional<double> eps = {};
};

// x / sqrt(mean(x * x) + eps) * weight
void rms_norm(const Device& device, const InputView& x, const OutputView& out,
              const NormOptions& options = {});

// (x - mean(x)) / sqrt(var(x) + eps) * weight + bias
void layer_norm(const Device& device, const InputView& x, const OutputView& out,
                const NormOptions& options = {});

}  // namespace monofold
