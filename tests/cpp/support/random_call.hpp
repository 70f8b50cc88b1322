// Valid calls of every entry point, with random operators, types, shapes and layouts.
#pragma once

#include <functional>

#include "support/random_array.hpp"

namespace monofold::test {

// What a call is run with. The views are those of its arrays, on the device.
struct Given {
  const Device& device;
  std::span<const Op> ops;
  std::vector<InputView> in;
  std::vector<OutputView> out;
  int64_t number;
};

struct RandomCall {
  std::vector<Op> ops;
  std::vector<Strided> inputs;
  std::vector<Strided> outputs;
  int64_t number = 0;  // an axis, or another integer that the call takes
  bool reads_outputs = false;
  bool may_stream = false;
  std::function<void(const Given&)> run;

  // Only the CPU takes elements whose addresses are not multiples of their size.
  static RandomCall make(Random& random, bool may_misalign);
};

}  // namespace monofold::test
