// Stream compaction: the elements for which a condition holds, in their order.
#pragma once

#include <monofold/device.hpp>
#include <monofold/view.hpp>

#include <optional>

namespace monofold {

struct CompressOptions {
  // Without one, x and the condition are read in C order, and `out` is a vector. With one, the
  // condition is a vector that chooses slices of x along it.
  std::optional<int64_t> axis = {};
  // Whether the rest of `out` becomes zeros. With an axis it always does.
  bool pads = false;
};

// `condition` has bools, and may be shorter than x. `out` has the type of x, and takes as many of
// the chosen elements as fit. `count` is one int64 on the device, which gets how many there are.
void compress(const Device& device, const InputView& condition, const InputView& x,
              const OutputView& out, const OutputView& count, const CompressOptions& options = {});

// The same, but it waits and returns the count.
int64_t compress(const Device& device, const InputView& condition, const InputView& x,
                 const OutputView& out, const CompressOptions& options = {});

}  // namespace monofold
