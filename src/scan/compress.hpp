// The descriptor of compress, and its back ends. See core/function.hpp.
#pragma once

#include <monofold/compress.hpp>
#include <monofold/detail/scan/compaction.hpp>

#include "core/function.hpp"

namespace monofold::detail {

// The result has `size` elements along the axis. If it `pads`, they need not be as many as are
// chosen.
struct CompressFunction {
  static constexpr const char* kName = "compress";
  static constexpr int kArity = 5, kArrays = 2;

  explicit CompressFunction(Arguments& in)
      : x(in.array("x")),
        condition(in.array("condition")),
        size(in.integer("size")),
        options{in.optional_integer("axis"), in.flag()} {}

  void infer_shape(Results& results) const;
  void infer_types(Results& results) const { results.add(x.dtype()); }
  void run(const Device& device, Outputs out) const;

  const InputView& x;
  const InputView& condition;
  int64_t size;
  CompressOptions options;
};

namespace cpu {
void compress(const Compaction& call);
}

namespace gpu {
class Queue;
void compress(const Queue& queue, const Compaction& call);
}  // namespace gpu

}  // namespace monofold::detail
