// The last step of cross_entropy, after a reduction has summed each row's exponentials.
#pragma once

#include <monofold/core/any_type.hpp>
#include <monofold/detail/plan/layout.hpp>
#include <monofold/ops/parts/softmax.hpp>

namespace monofold::detail {

// The operands are the logits, the two fields of the sums, the targets and the losses.
template <class Out>
struct PickLoss {
  using T = Computed<Out>;
  static constexpr const char* kName = kSame<Out, float16>    ? "PickLoss<float16>"
                                       : kSame<Out, bfloat16> ? "PickLoss<bfloat16>"
                                       : kSame<Out, float>    ? "PickLoss<float>"
                                                              : "PickLoss<double>";

  Layout layout;
  Array<Operand, 5> operands;
  int logit_type;
  int target_type;
  int64_t ignored;
  bool ignores;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t row, const Raise& /*raise*/) const {
    const auto at = [&](int operand) { return operands[operand].sequence(layout, row); };
    const auto target = read_as<int64_t>(target_type, at(3));
    T loss = quiet_nan<T>();
    if (ignores && target == ignored) {
      loss = 0;
    } else if (target >= 0 && target < layout.folded.count) {
      const auto logit = read_as<Out>(logit_type, at(0) + target * operands[0].folded_strides[0]);
      const auto by = LogSoftmax::normalizer<T>({load_element<T>(at(1)), load_element<T>(at(2))});
      loss = 0 - LogSoftmax::apply(by, convert<T>(logit));
    }
    store_element(at(4), convert_result<Out>(loss));
  }
};

}  // namespace monofold::detail
