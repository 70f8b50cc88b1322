// Dense matrix products, in which an element's bits depend on its row and column alone.
#pragma once

#include <monofold/device.hpp>
#include <monofold/view.hpp>

namespace monofold {

// As NumPy's: the axes before the last two broadcast, and a vector counts as a row of `a` or a
// column of `b`, which `out` lacks. All three have real floating types. The elements are cast to
// that of `out`, and 16-bit ones are summed in float32.
void matmul(const Device& device, const InputView& a, const InputView& b, const OutputView& out);

}  // namespace monofold
