// The k largest or smallest elements along an axis.
#pragma once

#include <monofold/device.hpp>
#include <monofold/view.hpp>

namespace monofold {

enum class TopKMode { largest, smallest };

// Writes the k best elements of each sequence, the best first, and their positions in it. NaN is
// the best in both modes, +0 and -0 tie, and a tie goes to the lowest index.
//
// Both outputs have the shape of `x` with k in place of the axis's length. `values` has the type of
// `x`, and `indices` is int64, or int32 if the length is at most 2^31. k is at most that length.
void top_k(const Device& device, const InputView& x, int64_t k, int64_t axis,
           const OutputView& values, const OutputView& indices, TopKMode mode = TopKMode::largest);

}  // namespace monofold
