// The tree order and the 16-bit floats, written without any of the library's code.
#pragma once

#include <monofold/core/numbers.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

namespace monofold::test {

// Combines neighbours in pairs. An odd one out moves up unchanged.
template <class T, class Combine>
std::vector<T> next_level(const std::vector<T>& level, Combine combine) {
  std::vector<T> next;
  for (std::size_t i = 0; i < level.size(); i += 2) {
    next.push_back(i + 1 < level.size() ? combine(level[i], level[i + 1]) : level[i]);
  }
  return next;
}

// There is at least one element.
template <class T, class Combine = std::plus<T>>
T tree_fold(std::vector<T> level, Combine combine = {}) {
  while (level.size() > 1) level = next_level(level, combine);
  return level.at(0);
}

// Element i is the tree fold of elements 0 to i: x[i] after its left siblings, the lowest first.
template <class T, class Combine = std::plus<T>>
std::vector<T> tree_scan(std::vector<T> level, Combine combine = {}) {
  std::vector<T> scanned = level;
  for (int height = 0; level.size() > 1; ++height) {
    for (std::size_t i = 0; i < scanned.size(); ++i) {
      const std::size_t node = i >> height;
      if (node % 2 == 1) scanned[i] = combine(level[node - 1], scanned[i]);
    }
    level = next_level(level, combine);
  }
  return scanned;
}

template <class T>
inline constexpr bool kHalf = std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>;

// The type in which elements of type T are folded.
template <class T>
using Wide = std::conditional_t<kHalf<T>, float, T>;

template <class Half>
struct HalfFormat {
  static constexpr int kFraction = std::is_same_v<Half, float16> ? 10 : 7;
  static constexpr int kLeastExponent = std::is_same_v<Half, float16> ? -14 : -126;
  static constexpr int kInfinity = 0x7fff >> kFraction << kFraction;
};

template <class T>
Wide<T> widened(T x) {
  if constexpr (kHalf<T>) {
    using Format = HalfFormat<T>;
    const int magnitude = x.bits & 0x7fff;
    const int above_least = std::max((magnitude >> Format::kFraction) - 1, 0);
    float value = std::ldexp(static_cast<float>(magnitude - (above_least << Format::kFraction)),
                             Format::kLeastExponent + above_least - Format::kFraction);
    if (magnitude >= Format::kInfinity) value = magnitude == Format::kInfinity ? INFINITY : NAN;
    return magnitude == x.bits ? value : -value;
  } else {
    return x;
  }
}

// To the nearest value, and between two to the even one.
template <class T>
T rounded(Wide<T> x) {
  if constexpr (kHalf<T>) {
    using Format = HalfFormat<T>;
    if (std::isnan(x)) return {Format::kInfinity | 1 << (Format::kFraction - 1)};
    int magnitude = Format::kInfinity;
    if (std::isfinite(x)) {
      const int exponent = std::max(std::ilogb(x), Format::kLeastExponent);
      const float units = std::nearbyint(std::ldexp(std::abs(x), Format::kFraction - exponent));
      magnitude = std::min(magnitude, ((exponent - Format::kLeastExponent) << Format::kFraction) +
                                          static_cast<int>(units));
    }
    return {static_cast<std::uint16_t>(magnitude | (std::signbit(x) ? 0x8000 : 0))};
  } else {
    return x;
  }
}

template <class T>
std::vector<Wide<T>> widened(const std::vector<T>& values) {
  std::vector<Wide<T>> wide;
  for (const T value : values) wide.push_back(widened(value));
  return wide;
}

template <class T, class From>
std::vector<T> rounded(const std::vector<From>& values) {
  std::vector<T> narrow;
  for (const From value : values) narrow.push_back(rounded<T>(static_cast<Wide<T>>(value)));
  return narrow;
}

// Every `step`-th element, `count` of them: a row or a column of a matrix.
template <class T>
std::vector<T> slice(const std::vector<T>& values, std::size_t first, std::size_t count,
                     std::size_t step = 1) {
  std::vector<T> part;
  for (std::size_t i = 0; i < count; ++i) part.push_back(values.at(first + i * step));
  return part;
}

}  // namespace monofold::test
