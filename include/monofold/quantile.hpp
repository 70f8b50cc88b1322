// Exact order statistics, by selection.
#pragma once

#include <monofold/axes.hpp>
#include <monofold/device.hpp>
#include <monofold/ops/parts/quantile.hpp>

#include <optional>
#include <span>

namespace monofold {

struct QuantileOptions {
  QuantileMethod method = QuantileMethod::linear;
  // Otherwise a NaN makes its sequence's results NaN.
  bool skips_nan = false;
  // Bools that broadcast to the shape of x. Only the elements where it is true count.
  std::optional<InputView> where = {};
};

// Each q is from 0 to 1. `out` has an axis for them, and then the shape of x with the reduced axes
// dropped, or kept with extent 1. Its type is a real floating one, or that of x if the method picks
// an element. No elements give NaN, or 0 as an integer.
void quantile(const Device& device, const InputView& x, std::span<const double> q, const Axes& axis,
              const OutputView& out, const QuantileOptions& options = {});

// For one q, `out` has no such axis.
void quantile(const Device& device, const InputView& x, double q, const Axes& axis,
              const OutputView& out, const QuantileOptions& options = {});

inline void median(const Device& device, const InputView& x, const Axes& axis,
                   const OutputView& out, const QuantileOptions& options = {}) {
  quantile(device, x, 0.5, axis, out, options);
}

}  // namespace monofold
