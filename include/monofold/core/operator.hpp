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
// lift may take the fields of a Tuple as arguments of their own. Data members are run-time
// parameters. identity() is never combined into a result, so it need not leave every bit alone. An
// operator may add:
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

template <class Op, class... Arguments>
concept LiftsFrom = requires(const Op op, Arguments... arguments) {
  { op.lift(arguments...) } -> SameAs<typename Op::State>;
};
template <class Op, class Input, class... More>
inline constexpr bool kLiftsFields = false;
template <class Op, class... Fields, class... More>
inline constexpr bool kLiftsFields<Op, Tuple<Fields...>, More...> =
    LiftsFrom<Op, Fields..., More...>;

template <class Op, class Input = typename Op::Input>
concept Lifts = LiftsFrom<Op, Input, int64_t> || LiftsFrom<Op, Input> ||
                kLiftsFields<Op, Input, int64_t> || kLiftsFields<Op, Input>;

template <class Op>
concept FinishesWithCount = requires(const Op op, typename Op::State state) {
  { op.finish(state, int64_t{}) } -> SameAs<typename Op::Output>;
};
template <class Op>
concept FinishesAlone = requires(const Op op, typename Op::State state) {
  { op.finish(state) } -> SameAs<typename Op::Output>;
};

template <class Op>
concept Finishes = FinishesWithCount<Op> || FinishesAlone<Op>;

template <class Op>
concept HasIdentity = requires(const Op op) {
  { op.identity() } -> SameAs<typename Op::State>;
};
template <class Op>
concept Combines = requires(const Op op, typename Op::State state) {
  { op.combine(state, state) } -> SameAs<typename Op::State>;
};

// Whether a copy of its bytes works as the operator does, for as long as that lives.
template <class Op>
inline constexpr bool kCopiesAsBytes = __is_trivially_copyable(Op);

template <class Op>
concept AnyOrder = Op::kAnyOrder;

// See ops/parts/rescued.hpp.
template <class Op>
concept IsRescued = requires(typename Op::Plain::State total) { Op::from_plain(total); };

template <class Op>
struct PlainOf {
  using Type = Op;
};
template <IsRescued Op>
struct PlainOf<Op> {
  using Type = typename Op::Plain;
};

// Its index tells lift only whether the element is a sequence's first.
template <class Op>
concept HasOwnStart = Op::kHasOwnStart;

// A choice of the results' type does not round that input.
template <class Op>
concept KeepsFirstInputWide = Op::kKeepsFirstInputWide;

template <class Op, class... Rest, class... Done>
MONOFOLD_INLINE typename Op::State lift_fields(const Op& op, [[maybe_unused]] int64_t index,
                                               const Tuple<Rest...>& x, const Done&... done) {
  if constexpr (sizeof...(Rest) > 1) {
    return lift_fields(op, index, x.tail, done..., x.head);
  } else if constexpr (kLiftsFields<Op, typename Op::Input, int64_t>) {
    return op.lift(done..., x.head, index);
  } else {
    return op.lift(done..., x.head);
  }
}

template <class Op>
MONOFOLD_INLINE typename Op::State lift(const Op& op, const typename Op::Input& x,
                                        [[maybe_unused]] int64_t index) {
  using Input = typename Op::Input;
  if constexpr (LiftsFrom<Op, Input, int64_t>) {
    return op.lift(x, index);
  } else if constexpr (LiftsFrom<Op, Input>) {
    return op.lift(x);
  } else {
    return lift_fields(op, index, x);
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
concept Operator =
    detail::kCopiesAsBytes<Op> && __is_trivially_copyable(typename Op::State) &&
    detail::HasIdentity<Op> && detail::Lifts<Op> && detail::Combines<Op> && detail::Finishes<Op>;

}  // namespace monofold
