#pragma once

#include <monofold/ops/sum.hpp>

namespace monofold {
namespace detail {

struct CountOfTrue : Sum<uint64_t> {
  using Input = bool;

  MONOFOLD_INLINE uint64_t lift(bool x) const { return x ? 1 : 0; }
  template <int N>
  MONOFOLD_INLINE uint64_t fold_run(const Array<bool, N>& run, int count, int64_t /*index*/) const {
    uint32_t found = 0;
    MONOFOLD_UNROLL
    for (int k = 0; k < N; ++k) found += k < count && run[k] ? 1 : 0;
    return found;
  }
};

}  // namespace detail

namespace ops {

struct count_nonzero : detail::BuiltinDefaults {
  static constexpr auto kNeutral = detail::Neutral::zero;

  template <class T>
  using Operator = detail::CountOfTrue;
  template <class T>
  using Result = int64_t;
};

}  // namespace ops
}  // namespace monofold
