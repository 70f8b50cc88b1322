// Seeded inputs.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "support/definition.hpp"

namespace monofold::test {

// Uniform from `low` up to `high`, and the same on every platform. Floats use all their bits, so
// that a sum in another order has other bits.
template <class T>
std::vector<T> random_values(std::size_t size, double low = -100, double high = 100,
                             std::uint64_t seed = 0) {
  std::mt19937_64 generator(seed);
  std::vector<double> values(size);
  for (double& value : values) {
    value = low + (high - low) * std::ldexp(static_cast<double>(generator() >> 11), -53);
  }
  return rounded<T>(values);
}

}  // namespace monofold::test
