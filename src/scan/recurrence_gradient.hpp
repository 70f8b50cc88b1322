// Each device's part of a recurrence's gradient. `type` is that of the arrays.
#pragma once

#include <monofold/detail/scan/recurrence_gradient.hpp>
#include <monofold/dtype.hpp>

namespace monofold::detail {
namespace cpu {
void recurrence_gradient(const RecurrenceGradientCall& call, DType type);
}
namespace gpu {
class Queue;
void recurrence_gradient(const Queue& queue, const RecurrenceGradientCall& call, DType type);
}  // namespace gpu
}  // namespace monofold::detail
