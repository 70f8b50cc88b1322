// The checks on the memory of an operator's arrays that every family makes.
#pragma once

#include <bitset>

#include "core/fusion.hpp"
#include "core/target.hpp"

namespace monofold::detail {

struct OperandRules {
  bool may_be_in_place = false;
  const char* first_name = nullptr;     // in place of the operator's name for its first input
  std::bitset<kMaxInputs> numbers = 0;  // which inputs are in host memory on any device
};

// The device reaches them all, and no output overlaps itself or another array.
inline void check_operands(const Target& target, const Fusion& fusion,
                           std::span<const InputView> inputs, std::span<const OutputView> outputs,
                           const OperandRules& rules = {}) {
  const auto input_name = [&](std::size_t i) {
    return i == 0 && rules.first_name != nullptr ? rules.first_name : fusion.input_name(i);
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!rules.numbers[i]) target.check_reaches(input_name(i), inputs[i]);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string_view name = fusion.output_name(i);
    check_distinct_elements(name, outputs[i]);
    target.check_reaches(name, outputs[i]);
    for (std::size_t j = 0; j < inputs.size(); ++j) {
      if (rules.may_be_in_place && is_in_place(outputs[i], inputs[j])) continue;
      check_disjoint(name, outputs[i], input_name(j), inputs[j]);
    }
    for (std::size_t j = 0; j < i; ++j) {
      check_disjoint(name, outputs[i], fusion.output_name(j), outputs[j]);
    }
  }
}

}  // namespace monofold::detail
