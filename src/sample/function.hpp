// The descriptor of sample. See core/function.hpp.
#pragma once

#include <monofold/logits.hpp>

#include "core/function.hpp"

namespace monofold::detail {

struct SampleFunction {
  static constexpr const char* kName = "sample";
  static constexpr int kArity = 7, kArrays = 6;
  static constexpr const char* kOutputs[] = {"out.index", "out.log_probability"};

  explicit SampleFunction(Arguments& in);
  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const {
    sample(device, logits, u, out[0], out[1], options);
  }

  const InputView& logits;
  ArrayOrNumber u;
  SampleOptions options;
  std::optional<DType> chosen;
};

}  // namespace monofold::detail
