// An operator together with the element types of the arrays that it reads and writes.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/tree.hpp>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {
template <class T>
struct Sum;
}

namespace monofold::detail::cuda {

// An input array of StoredType, whose elements count as CastType.
template <class StoredType, class CastType, Access Pattern>
struct Read {
  using Stored = StoredType;
  using Cast = CastType;
  static constexpr Access kAccess = Pattern;
};

template <class Op, class Reads, class Results>
struct Job;

template <Operator Fold, class... Reads, class... Results>
struct Job<Fold, Tuple<Reads...>, Tuple<Results...>> {
  using Op = Fold;
  using State = typename Op::State;
  using Input = typename Op::Input;
  static constexpr int kInputs = sizeof...(Reads);
  static constexpr int kOutputs = sizeof...(Results);
  static constexpr int kOperands = kInputs + kOutputs;
  static_assert(kInputs == kFieldCount<Input> && kOutputs == kFieldCount<typename Op::Output>);

  // Divides a kernel's resident blocks, so that wide states get enough registers not to spill.
  static constexpr int kBlockShare = sizeof(State) > 64 ? 4 : sizeof(State) > 32 ? 2 : 1;

  // The element type of operand I.
  template <int I>
  using Stored = Field<I, Tuple<typename Reads::Stored..., Results...>>;

  template <int I>
  static constexpr Access kAccess = Field<I, Tuple<Reads...>>::kAccess;

  template <int I>
  MONOFOLD_DEVICE static constexpr bool is_constant() {
    if constexpr (I < kInputs) return kAccess<I> == Access::constant;
    return false;
  }

  template <int I>
  MONOFOLD_DEVICE static Stored<I> constant(const Parameters& parameters) {
    return *reinterpret_cast<const Stored<I>*>(parameters.bytes + Parameters::constant_at(I));
  }

  // A Tuple with a Holder<Read> for each input.
  template <template <class> class Holder>
  using PerInput = Tuple<Holder<Reads>...>;

  // A Tuple with N elements of each output.
  template <int N>
  using OutputArrays = Tuple<Array<Results, N>...>;

  // Makes the operator's input from element(Index<I>), which gives that of input array I.
  template <class Element>
  MONOFOLD_DEVICE static Input input(const Element& element) {
    Input x;
    for_each_index<kInputs>([&]<int I>(Index<I> i) {
      using Cast = typename Field<I, Tuple<Reads...>>::Cast;
      field(i, x) = convert<Field<I, Input>>(convert<Cast>(element(i)));
    });
    return x;
  }

  // Folds the first `count` of N elements with Op or its plain form. element(Index<I>, k) gives
  // element k of input array I, and the first has this index.
  template <int N, class Form, class Element>
  MONOFOLD_DEVICE static typename Form::State fold_elements(const Form& op, int count,
                                                            int64_t index, const Element& element) {
    using First = Field<0, Tuple<Reads...>>;
    if constexpr ((kSame<Form, Sum<uint64_t>> || kSame<Form, Sum<double>>) &&
                  sizeof(typename First::Stored) <= 2 && !kIsFloat<typename First::Stored> &&
                  (kSame<typename First::Cast, double> || kSame<typename Form::State, uint64_t>) &&
                  sizeof(typename First::Cast) == 8) {
      // Small integers add exactly in one word.
      int sum = 0;
      MONOFOLD_UNROLL
      for (int k = 0; k < N; ++k) sum += k < count ? element(Index<0>{}, k) : 0;
      return convert<Input>(sum);
    } else {
      Array<Input, N> inputs;
      MONOFOLD_UNROLL
      for (int k = 0; k < N; ++k) inputs[k] = input([&](auto i) { return element(i, k); });
      return fold_run(op, inputs, count, index);
    }
  }

  // Calls write(Index<I>, value) for each output, I counting the inputs too.
  template <class Write>
  MONOFOLD_DEVICE static void output(const typename Op::Output& result, const Write& write) {
    for_each_index<kOutputs>([&]<int I>(Index<I> i) {
      write(Index<kInputs + I>{}, convert_result<Stored<kInputs + I>>(field(i, result)));
    });
  }

  // The same of a state, which it finishes.
  template <class Write>
  MONOFOLD_DEVICE static void output(const Op& op, const State& state, int64_t count,
                                     const Write& write) {
    output(finish(op, state, count), write);
  }

  // The index of a sequence's first element.
  MONOFOLD_DEVICE static int64_t first_index(const Layout& layout, int64_t /*sequence*/) {
    return layout.first_index;
  }

  // Writes the result of reducing a sequence.
  MONOFOLD_DEVICE static void store(const Arrays<kOperands>& arrays, int64_t sequence,
                                    const State& state) {
    output(arrays.parameters.template as<Op>(), state, arrays.layout.folded.count,
           [&]<int I, class T>(Index<I>, T value) {
             *reinterpret_cast<T*>(arrays.operands[I].sequence(arrays.layout, sequence)) = value;
           });
  }
};

// Reads as a job does, for its operator's plain arithmetic.
template <class Whole>
struct PlainJob : Whole {
  using Op = typename PlainOf<typename Whole::Op>::Type;
  using State = typename Op::State;
};

// Folds the tiles of longer sequences, which follow each other along the slowest kept axis. It
// stores their states in place of the first output.
template <class Whole>
struct TileJob : Whole {
  MONOFOLD_DEVICE static int64_t first_index(const Layout& layout, int64_t sequence) {
    MONOFOLD_NO_UNROLL
    for (int axis = 0; axis + 1 < layout.kept.rank; ++axis) sequence /= layout.kept.extents[axis];
    return layout.first_index + sequence * layout.folded.count;
  }

  MONOFOLD_DEVICE static void store(const Arrays<Whole::kOperands>& arrays, int64_t sequence,
                                    const typename Whole::State& state) {
    reinterpret_cast<typename Whole::State*>(arrays.operands[Whole::kInputs].data)[sequence] =
        state;
  }
};

}  // namespace monofold::detail::cuda
