// Plans and launches softmax and log_softmax.
#pragma once

#include "cuda/queue.hpp"
#include "softmax_form.hpp"

namespace monofold::detail::gpu {

// There is at least one element.
void softmax(const Queue& queue, SoftmaxForm form, const Problem& problem);

}  // namespace monofold::detail::gpu
