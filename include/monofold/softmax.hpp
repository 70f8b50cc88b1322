// softmax and log_softmax. `out` has the shape of `x`, and may be `x` itself. Its type is a real
// floating one, to which the elements are cast first.
#pragma once

#include <monofold/reduce.hpp>

namespace monofold {

// exp(x - logsumexp(x)), as accurate for large elements as for small ones. An element of -inf gives
// 0. A sequence that has a NaN or +inf, or only -inf, gives NaN throughout.
void softmax(const Device& device, const InputView& x, const Axes& axis, const OutputView& out);

// x - logsumexp(x), in the same way. An element of -inf gives -inf.
void log_softmax(const Device& device, const InputView& x, const Axes& axis, const OutputView& out);

// These two work along the last axis.

inline void softmax(const Device& device, const InputView& x, const OutputView& out) {
  softmax(device, x, -1, out);
}

inline void log_softmax(const Device& device, const InputView& x, const OutputView& out) {
  log_softmax(device, x, -1, out);
}

}  // namespace monofold
