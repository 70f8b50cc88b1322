// Folds and copies the rows that ids name, where the ids are new in every call.
#pragma once

#include <monofold/segments.hpp>

namespace monofold {

struct IdOptions {
  int64_t axis = 0;
  // An id that names no row, such as a padding id. It may be any number.
  std::optional<int64_t> ignore = {};
  // Checking waits for the stream, and so cannot be captured. Without it, an id that is out of
  // range is ignored.
  bool validate = true;
};

// As segment_reduce() on Segments::from_ids(), with the same bits. The outputs' extent along the
// axis is the number of segments.
void scatter_reduce(const Device& device, std::span<const Op> ops,
                    std::span<const InputView> inputs, const InputView& ids,
                    std::span<const OutputView> outputs, const IdOptions& options = {},
                    std::span<const Number> empty = {});

inline void scatter_reduce(const Device& device, Op op, const InputView& x, const InputView& ids,
                           const OutputView& out, const IdOptions& options = {},
                           const std::optional<Number>& empty = {}) {
  scatter_reduce(device, std::span(&op, 1), {&x, 1}, ids, {&out, 1}, options,
                 empty ? std::span(&*empty, 1) : std::span<const Number>());
}

// The transpose of a scattered sum: out[i] = x[ids[i]] along the axis, or 0 for an ignored id. In
// `out`, the axes of `ids` take the place of that axis.
void take(const Device& device, const InputView& x, const InputView& ids, const OutputView& out,
          const IdOptions& options = {});

}  // namespace monofold
