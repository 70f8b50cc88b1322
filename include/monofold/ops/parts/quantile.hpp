// Where a quantile lies among the sorted elements, by the methods of Hyndman and Fan (1996) as
// NumPy names them.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/integers.hpp>

namespace monofold {

enum class QuantileMethod {
  // These pick an element.
  lower,
  higher,
  nearest,
  inverted_cdf,
  closest_observation,
  // These interpolate.
  linear,
  midpoint,
  averaged_inverted_cdf,
  interpolated_inverted_cdf,
  hazen,
  weibull,
  median_unbiased,
  normal_unbiased,
};

namespace detail {

MONOFOLD_INLINE bool picks_an_element(QuantileMethod method) {
  return method < QuantileMethod::linear;
}

// Between the element of this rank and the next, which has that weight.
struct QuantilePlace {
  int64_t rank;
  double weight;
};

// Among at least one element.
MONOFOLD_INLINE QuantilePlace place_of_quantile(QuantileMethod method, double q, int64_t count) {
  using Method = QuantileMethod;
  const auto n = static_cast<double>(count);
  const auto plotted = [&](double alpha) { return n * q + (alpha + q * (1 - alpha - alpha)) - 1; };
  double place = n * q - 1;
  if (method <= Method::nearest || method == Method::linear || method == Method::midpoint)
    place = (n - 1) * q;
  if (method == Method::closest_observation) place -= 0.5;
  if (method == Method::hazen) place = plotted(0.5);
  if (method == Method::weibull) place = plotted(0);
  if (method == Method::median_unbiased) place = plotted(1.0 / 3);
  if (method == Method::normal_unbiased) place = plotted(0.375);
  if (place < 0) return {0, 0};
  if (place >= n - 1) return {count - 1, 0};

  const auto rank = static_cast<int64_t>(place);
  const double rest = place - static_cast<double>(rank);
  const bool is_odd = rank % 2 == 1;
  const auto next_if = [&](bool is_next) { return QuantilePlace{rank + (is_next ? 1 : 0), 0}; };
  switch (method) {
    case Method::lower:
      return {rank, 0};
    case Method::higher:
    case Method::inverted_cdf:
      return next_if(rest > 0);
    case Method::nearest:
      return next_if(rest > 0.5 || (rest == 0.5 && is_odd));
    case Method::closest_observation:
      return next_if(rest > 0 || !is_odd);
    case Method::midpoint:
      return {rank, rest > 0 ? 0.5 : 0};
    case Method::averaged_inverted_cdf:
      return rest > 0 ? next_if(true) : QuantilePlace{rank, 0.5};
    default:
      return {rank, rest};
  }
}

// It is monotonic in the weight, and nothing overflows on the way.
MONOFOLD_INLINE double interpolate(double low, double high, double weight) {
  if (weight == 0 || low == high) return low;
  if (!is_finite(low) || !is_finite(high)) return low + high;
  const double scale = is_finite(high - low) && is_finite(high + low) ? 1 : 2;
  low /= scale;
  high /= scale;
  if (weight == 0.5) return (low + high) / 2 * scale;
  const double gap = high - low;
  return (weight < 0.5 ? low + gap * weight : high - gap * (1 - weight)) * scale;
}

}  // namespace detail
}  // namespace monofold
