// Plans and launches softmax and log_softmax.
#pragma once

#include "runtime/cuda/queue.hpp"
#include "softmax/form.hpp"

namespace monofold::detail::gpu {

// There is at least one element.
void softmax(const Queue& queue, SoftmaxForm form, Problem problem);

// A reduction with an output for each field of a SumOfExponentials.
void sum_exponentials(const Queue& queue, const Problem& problem);

}  // namespace monofold::detail::gpu
