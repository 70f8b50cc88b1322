// What the library has to know about an operator that it was not built with.
#pragma once

#include <monofold/core/numbers.hpp>
#include <monofold/core/parameters.hpp>
#include <monofold/core/plain_runs.hpp>

namespace monofold::detail {

inline constexpr int kLargestState = 128;

// What planning needs to know about an operator.
struct OperatorFacts {
  int state_bytes;
  bool any_order;
  int inputs;
  int outputs;
  int input_bytes = 0;  // of its own Input
  // What an element of a run takes, if it has plain runs.
  int plain_run_bytes = 0;
  // What a state lacks in plain arithmetic, if it is rescued.
  int rescue_bytes = 0;
  bool keeps_first_input_wide = false;
  // Whether nvcc has compiled its kernels, so that a plan must do with a few.
  bool precompiled = false;

  constexpr int plain_state_bytes() const { return state_bytes - rescue_bytes; }
};

template <class Op>
inline constexpr int kPlainRunBytes = 0;
template <HasPlainRuns Op>
inline constexpr int kPlainRunBytes<Op> = sizeof(typename Op::template Run<1>::Map);

template <Operator Op>
inline constexpr OperatorFacts kFactsOf = {
    sizeof(typename Op::State),
    AnyOrder<Op>,
    kFieldCount<typename Op::Input>,
    kFieldCount<typename Op::Output>,
    sizeof(typename Op::Input),
    kPlainRunBytes<Op>,
    sizeof(typename Op::State) - sizeof(typename PlainOf<Op>::Type::State),
    KeepsFirstInputWide<Op>};

// The place of T among the ElementTypes, which is its DType; or -1.
template <class T, int From = kFieldCount<ElementTypes> - 1>
inline constexpr int kTypeNumber =
    kSame<T, Field<From, ElementTypes>> ? From : kTypeNumber<T, From - 1>;
template <class T>
inline constexpr int kTypeNumber<T, -1> = -1;

template <class T>
inline constexpr bool kHoldsElements = kTypeNumber<T> >= 0;
template <class... Fields>
inline constexpr bool kHoldsElements<Tuple<Fields...>> = ((kTypeNumber<Fields> >= 0) && ...);

// Whether calls can take Op. If not, one assertion fails, which names the first thing that is
// wrong.
template <class Op>
MONOFOLD_INLINE constexpr bool is_usable() {
  constexpr bool kNo = kSame<Op, void>;
  if constexpr (!requires {
                  typename Op::Input;
                  typename Op::State;
                  typename Op::Output;
                }) {
    static_assert(kNo, "an operator needs the member types Input, State and Output");
  } else if constexpr (!kHoldsElements<typename Op::Input> ||
                       !kHoldsElements<typename Op::Output>) {
    static_assert(kNo,
                  "an operator's Input and Output must each be an element type, such as float "
                  "or int64_t, or a Tuple of them");
  } else if constexpr (kFieldCount<typename Op::Input> > kMaxInputs ||
                       kFieldCount<typename Op::Output> > kMaxOutputs) {
    static_assert(kNo, "an operator has at most 4 inputs and 8 outputs");
  } else if constexpr (!__is_trivially_copyable(typename Op::State) ||
                       !requires { new typename Op::State; }) {
    static_assert(kNo, "an operator's State must be trivially copyable and default constructible");
  } else if constexpr (sizeof(typename Op::State) > kLargestState ||
                       alignof(typename Op::State) > 16) {
    static_assert(kNo, "an operator's State has at most 128 bytes, aligned to at most 16");
  } else if constexpr (!kCopiesAsBytes<Op> || sizeof(Op) > sizeof(Parameters) ||
                       alignof(Op) > alignof(Parameters)) {
    static_assert(kNo,
                  "an operator's data members must be trivially copyable, and have at most 64 "
                  "bytes in all, aligned to at most 8");
  } else if constexpr (!HasIdentity<Op>) {
    static_assert(kNo, "an operator needs State identity() const");
  } else if constexpr (!Lifts<Op>) {
    static_assert(kNo, "an operator needs State lift(Input x) const, or lift(x, int64_t index)");
  } else if constexpr (!Combines<Op>) {
    static_assert(kNo, "an operator needs State combine(State earlier, State later) const");
  } else if constexpr (!Finishes<Op>) {
    static_assert(kNo,
                  "an operator needs Output finish(State state) const, or "
                  "finish(state, int64_t count)");
  } else {
    return true;
  }
  return false;
}

// Never called. Compiling it shows that the operator's functions compile for the GPU.
template <Operator Op>
MONOFOLD_DEVICE auto try_on_device(const Op& op, const Array<typename Op::Input, 2>& run) {
  const auto state = op.combine(lift(op, run[0], 0), fold_run(op, run, 2, 0));
  return finish(op, op.combine(op.identity(), state), 1);
}

struct Description {
  OperatorFacts facts;
  int bytes;
  // The DType of each field of Input, and then of Output.
  int types[kMaxOperands];
};

template <Operator Op>
MONOFOLD_INLINE constexpr Description description_of() {
  using Input = typename Op::Input;
  using Output = typename Op::Output;
  Description description{kFactsOf<Op>, sizeof(Op), {}};
  for_each_index<kFieldCount<Input>>(
      [&]<int I>(Index<I>) { description.types[I] = kTypeNumber<Field<I, Input>>; });
  for_each_index<kFieldCount<Output>>([&]<int I>(Index<I>) {
    description.types[kFieldCount<Input> + I] = kTypeNumber<Field<I, Output>>;
  });
  return description;
}

}  // namespace monofold::detail
