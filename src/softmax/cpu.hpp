// softmax and log_softmax on the CPU.
#pragma once

#include "softmax/form.hpp"

namespace monofold::detail::cpu {

// There is at least one element.
void softmax(SoftmaxForm form, const Problem& problem);

// A reduction with an output for each field of a SumOfExponentials.
void sum_exponentials(const Problem& problem);

}  // namespace monofold::detail::cpu
