// The descriptors of matmul and of attention. See core/function.hpp.
#pragma once

#include <monofold/matmul.hpp>

#include "core/function.hpp"

namespace monofold::detail {

struct MatmulFunction {
  static constexpr const char* kName = "matmul";
  static constexpr int kArity = 3, kArrays = 2;

  explicit MatmulFunction(Arguments& in) : a(in.array("a")), b(in.array("b")), chosen(in.dtype()) {}
  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const { matmul(device, a, b, out[0]); }

  const InputView& a;
  const InputView& b;
  std::optional<DType> chosen;
};

// matmul(softmax(scale * matmul(q, k.T) + mask), v), from each row's first unmasked key to its
// last. Only the result is rounded to a 16-bit type. The axes before the last two broadcast.
struct AttentionFunction {
  static constexpr const char* kName = "attention";
  static constexpr int kArity = 6, kArrays = 4;

  explicit AttentionFunction(Arguments& in);
  void infer_shape(Results& results) const;
  void infer_types(Results& results) const;
  void run(const Device& device, Outputs out) const;

  const InputView& q;
  const InputView& k;
  const InputView& v;
  std::optional<InputView> mask;
  double scale;
  bool is_causal;
};

}  // namespace monofold::detail
