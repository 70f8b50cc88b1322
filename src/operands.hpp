// The checks on the memory of an operator's arrays that every family makes.
#pragma once

#include "fusion.hpp"
#include "target.hpp"

namespace monofold::detail {

// The device reaches them all, and no output overlaps itself or another array. If
// `may_be_in_place`, one may be an input.
inline void check_operands(const Target& target, const Fusion& fusion,
                           std::span<const InputView> inputs, std::span<const OutputView> outputs,
                           bool may_be_in_place) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    target.check_reaches(fusion.input_name(i), inputs[i]);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const char* name = fusion.output_name(i);
    check_distinct_elements(name, outputs[i]);
    target.check_reaches(name, outputs[i]);
    for (std::size_t j = 0; j < inputs.size(); ++j) {
      if (may_be_in_place && is_in_place(outputs[i], inputs[j])) continue;
      check_disjoint(name, outputs[i], fusion.input_name(j), inputs[j]);
    }
    for (std::size_t j = 0; j < i; ++j) {
      check_disjoint(name, outputs[i], fusion.output_name(j), outputs[j]);
    }
  }
}

}  // namespace monofold::detail
