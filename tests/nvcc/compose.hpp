// An operator that does not commute, and has two inputs of different types, two outputs, the
// element's index and a run-time parameter; and what it has to give.
#pragma once

#include <monofold/monofold.hpp>

#include "support/inputs.hpp"

namespace monofold::test {

// Composes the maps h -> a h + index, exactly: the integers wrap. It also sums floats.
struct Compose {
  using Input = Tuple<uint32_t, float>;
  using Output = Tuple<uint32_t, float>;
  struct State {
    uint32_t factor;
    uint32_t term;
    float total;
  };

  float weight;

  __host__ __device__ State identity() const { return {1, 0, 0}; }
  __host__ __device__ State lift(uint32_t factor, float x, int64_t index) const {
    return {factor | 1, static_cast<uint32_t>(index), weight * x};
  }
  __host__ __device__ State combine(State earlier, State later) const {
    return {earlier.factor * later.factor, earlier.term * later.factor + later.term,
            earlier.total + later.total};
  }
  __host__ __device__ Output finish(State state) const { return {state.term, state.total}; }
};

inline constexpr Compose kCompose{0.3F};

// Two arrays, as inputs or as outputs.
struct Pairs {
  std::vector<uint32_t> integers;
  std::vector<float> floats;

  static Pairs random(std::size_t size) {
    return {random_values<uint32_t>(size, 0, 4e9), random_values<float>(size, -1, 1, 1)};
  }

  void append(const Pairs& other, std::size_t i) {
    integers.push_back(other.integers[i]);
    floats.push_back(other.floats[i]);
  }
};

// Element i is the result of the first i inputs.
inline Pairs composed_prefixes(const Pairs& inputs, uint32_t first_index = 0) {
  Pairs prefixes{{0}, {}};
  for (std::size_t i = 0; i < inputs.floats.size(); ++i) {
    prefixes.integers.push_back((inputs.integers[i] | 1) * prefixes.integers.back() + first_index +
                                static_cast<uint32_t>(i));
    prefixes.floats.push_back(kCompose.weight * inputs.floats[i]);
  }
  prefixes.floats = tree_scan(prefixes.floats);
  prefixes.floats.insert(prefixes.floats.begin(), 0);
  return prefixes;
}

}  // namespace monofold::test
