// What an operator is, and how kernels call one.
//
//   struct Example {
//     using Input = ...;    // one element, or a Tuple of one element from each input array
//     using State = ...;    // trivially copyable
//     using Output = ...;   // one value, or a Tuple of one value for each output array
//
//     State identity() const;                             // the state of no elements
//     State lift(Input x) const;                          // or lift(x, int64_t index)
//     State combine(State earlier, State later) const;    // associative; need not commute
//     Output finish(State state) const;                   // or finish(state, int64_t count)
//   };
//
// Data members are run-time parameters. identity() is never combined into a result, so it need not
// leave every bit alone. An operator may add:
//
//     static constexpr bool kAnyOrder = true;
//       Promises the same result for every grouping and order of operands, with identity() among
//       them or not. Kernels then take the cheapest order.
//     template <int N> State fold_run(const Array<Input, N>& x, int count, int64_t index) const;
//       A faster way to the tree fold of the first `count` elements, 1 <= count <= N.
//     template <class Maximum> State fold_warp(State mine, Maximum maximum) const;
//       With kAnyOrder, a faster way to the fold of one state from each lane of a GPU's warp.
//       maximum(u) is the largest of all lanes' uint32_t or uint64_t, and all lanes must call it.
#pragma once

#include <monofold/core/traits.hpp>

namespace monofold {
namespace detail {

template <class Op>
concept LiftsWithIndex = requires(const Op op, typename Op::Input x) {
  { op.lift(x, int64_t{}) } -> SameAs<typename Op::State>;
};
template <class Op>
concept LiftsAlone = requires(const Op op, typename Op::Input x) {
  { op.lift(x) } -> SameAs<typename Op::State>;
};
template <class Op>
concept FinishesWithCount = requires(const Op op, typename Op::State state) {
  { op.finish(state, int64_t{}) } -> SameAs<typename Op::Output>;
};
template <class Op>
concept FinishesAlone = requires(const Op op, typename Op::State state) {
  { op.finish(state) } -> SameAs<typename Op::Output>;
};

template <class Op>
concept AnyOrder = Op::kAnyOrder;

template <class Op>
MONOFOLD_INLINE typename Op::State lift(const Op& op, const typename Op::Input& x,
                                        [[maybe_unused]] int64_t index) {
  if constexpr (LiftsWithIndex<Op>) {
    return op.lift(x, index);
  } else {
    return op.lift(x);
  }
}

template <class Op>
MONOFOLD_INLINE typename Op::Output finish(const Op& op, const typename Op::State& state,
                                           [[maybe_unused]] int64_t count) {
  if constexpr (FinishesWithCount<Op>) {
    return op.finish(state, count);
  } else {
    return op.finish(state);
  }
}

}  // namespace detail

template <class Op>
concept Operator = __is_trivially_copyable(Op) && __is_trivially_copyable(typename Op::State) &&
                   (detail::LiftsWithIndex<Op> || detail::LiftsAlone<Op>) &&
                   (detail::FinishesWithCount<Op> || detail::FinishesAlone<Op>) &&
                   requires(const Op op, typename Op::State state) {
                     { op.identity() } -> detail::SameAs<typename Op::State>;
                     { op.combine(state, state) } -> detail::SameAs<typename Op::State>;
                   };

}  // namespace monofold
