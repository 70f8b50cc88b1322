// Functions of a model's logits. The type of a floating output is a real one, to which the logits
// are cast first. See also softmax.hpp, and `entropy` in reduce.hpp.
#pragma once

#include <monofold/scan.hpp>

namespace monofold {

struct CrossEntropyOptions {
  int64_t axis = -1;
  // A row with this target gives +0.
  std::optional<int64_t> ignore_index = {};
};

// For each row, 0 - log_softmax(logits)[target]. `out` has the logits' shape without the axis, and
// `target` broadcasts to that. A target that is out of range is an error on the CPU. A GPU would
// have to wait to find out, and gives NaN.
void cross_entropy(const Device& device, const InputView& logits, const InputView& target,
                   const OutputView& out, const CrossEntropyOptions& options = {});

// Each is a number, or an array with one for each row.
struct SampleOptions {
  ArrayOrNumber temperature = 1;
  std::optional<ArrayOrNumber> top_k = {};
  std::optional<ArrayOrNumber> top_p = {};
  std::optional<ArrayOrNumber> min_p = {};
};

// Draws an element of each row along the last axis, by the caller's uniform number `u` from 0 to 1.
// The rows, `u` and the options broadcast to the outputs' shape. `index` is int64 or int32, and
// `log_probability` is that element's log_softmax of the logits as given.
void sample(const Device& device, const InputView& logits, const ArrayOrNumber& u,
            const OutputView& index, const OutputView& log_probability,
            const SampleOptions& options = {});

}  // namespace monofold
