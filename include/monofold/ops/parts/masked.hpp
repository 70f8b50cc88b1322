// An operator with `where`, or with `initial`, as a GPU runs it. reduce/cpu_masked.cpp does the
// same with any operator's loops.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/tree.hpp>
#include <monofold/ops/parts/builtin.hpp>

namespace monofold::detail {

// What an operator's input of this number gets in the place of an element.
template <class T>
MONOFOLD_INLINE T filled(Neutral neutral, int input, T x, bool is_present) {
  T fill = convert<T>(neutral == Neutral::one ? 1 : 0);
  if constexpr (kIsInexact<T>) {
    // Adding -0 changes no bit, and its product with +0 is -0.
    if (neutral == Neutral::zero && input == 0) fill = fill * Real<T>{-1};
    if (neutral == Neutral::nan || neutral == Neutral::only_nan)
      fill = convert<T>(quiet_nan<Real<T>>());
    if (neutral == Neutral::only_nan && is_nan(x)) x = convert<T>(highest<Real<T>>());
  }
  if constexpr (!kIsComplex<T> && !kSame<T, bool>) {
    if (neutral == Neutral::lowest) fill = lowest<T>();
    if (neutral == Neutral::highest) fill = highest<T>();
  }
  return is_present ? x : fill;
}

template <class Input>
struct WithFlag {
  using Type = Tuple<Input, bool>;
};
template <class... Fields>
struct WithFlag<Tuple<Fields...>> {
  using Type = Tuple<Fields..., bool>;
};

template <class Own, bool Counts>
struct MaskedState {
  Own own;                         // is not finished if no element is present
  If<Counts, int64_t, int> count;  // or else only whether it is 0
};

// Plain arithmetic has none.
template <class Op>
struct OutputIfAny {};
template <Finishes Op>
struct OutputIfAny<Op> {
  using Output = typename Op::Output;
};

template <class Op, Neutral Fill, bool Counts = FinishesWithCount<Op>>
struct Masked;

// With a neutral element, plain arithmetic can be tried first (see rescued.hpp).
template <class Op, Neutral Fill, bool Counts>
struct MaskedRescue {};
template <IsRescued Op, Neutral Fill, bool Counts>
  requires(Fill != Neutral::none)
struct MaskedRescue<Op, Fill, Counts> {
  using Plain = Masked<typename Op::Plain, Fill, Counts>;

  MONOFOLD_INLINE static bool is_in_range(const typename Plain::State& total) {
    return total.count == 0 || Op::is_in_range(total.own);
  }
  MONOFOLD_INLINE static auto from_plain(const typename Plain::State& total) {
    return MaskedState<typename Op::State, Counts>{Op::from_plain(total.own), total.count};
  }
};

// Kernels need a wrapper to be empty if its operator is.
template <class Op, bool IsEmpty = __is_empty(Op)>
struct Holding {
  MONOFOLD_INLINE const Op& op() const { return held; }
  Op held;
};
template <class Op>
struct Holding<Op, true> {
  MONOFOLD_INLINE static Op op() { return {}; }
};

// Its last input tells whether an element is present. An absent one keeps its place in the tree.
template <class Op, Neutral Fill, bool Counts>
struct Masked : MaskedRescue<Op, Fill, Counts>, OutputIfAny<Op>, Holding<Op> {
  using Holding<Op>::op;
  using Input = typename WithFlag<typename Op::Input>::Type;
  using State = MaskedState<typename Op::State, Counts>;
  static constexpr bool kAnyOrder = AnyOrder<Op>;

  MONOFOLD_INLINE State identity() const { return {op().identity(), 0}; }
  MONOFOLD_INLINE State lift(const Input& x, int64_t index) const {
    return {detail::lift(op(), own_input(x), index), is_present(x) ? 1 : 0};
  }

  MONOFOLD_INLINE State combine(const State& earlier, const State& later) const {
    if constexpr (Fill == Neutral::none || kHasIndex) {
      if (later.count == 0) return earlier;
      if (earlier.count == 0) return later;
    }
    return {op().combine(earlier.own, later.own),
            Counts ? earlier.count + later.count : earlier.count | later.count};
  }

  template <int N>
    requires(Fill != Neutral::none)
  MONOFOLD_INLINE State fold_run(const Array<Input, N>& run, int count, int64_t index) const {
    Array<typename Op::Input, N> inputs;
    int present = 0;
    MONOFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      inputs[k] = own_input(run[k]);
      present += k < count && is_present(run[k]) ? 1 : 0;
    }
    const auto own = detail::fold_run(op(), inputs, count, index);
    if constexpr (kHasIndex) {
      // An absent element may have won a tie.
      const auto fill = filled(Fill, 0, inputs[0], false);
      if (present > 0 && own.best == fill) [[unlikely]]
        return fold_in_loop(*this, run, count, index);
    }
    return {own, present};
  }

  MONOFOLD_INLINE auto finish(const State& state) const {
    return detail::finish(op(), state.count > 0 ? state.own : op().identity(), state.count);
  }

 private:
  static constexpr int kInputs = kFieldCount<typename Op::Input>;
  static constexpr bool kHasIndex = requires(typename Op::State state) { state.index; };

  MONOFOLD_INLINE static bool is_present(const Input& x) { return field(Index<kInputs>{}, x); }
  MONOFOLD_INLINE static typename Op::Input own_input(const Input& x) {
    typename Op::Input own;
    for_each_index<kInputs>([&]<int I>(Index<I> i) {
      field(i, own) = field(i, x);
      if constexpr (Fill != Neutral::none)
        field(i, own) = filled(Fill, I, field(i, x), is_present(x));
    });
    return own;
  }
};

// `initial` is combined last, as the left operand. Op has no parameter of its own.
template <class Op>
struct Continued : Op {
  MONOFOLD_INLINE typename Op::Output finish(const typename Op::State& state, int64_t count) const {
    const Op& op = *this;
    const auto first = detail::lift(op, initial, 0);
    return detail::finish(op, count > 0 ? op.combine(first, state) : first, count + 1);
  }

  typename Op::Input initial;
};

}  // namespace monofold::detail
