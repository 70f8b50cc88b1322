// Several operators as one, which reads its input once. Each keeps the bits that it has alone.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/parameters.hpp>
#include <monofold/core/tree.hpp>
#include <monofold/ops/parts/out_of_line.hpp>

namespace monofold::detail {

// One of the operators, whose elements count as Cast unless that is void. The alignment tells the
// host where to put each one's parameters.
template <class Fold, class Cast>
struct alignas(kMemberBytes) Member {
  using Op = Fold;

  template <class Stored>
  MONOFOLD_INLINE static typename Op::Input input(const Stored& stored) {
    typename Op::Input x;
    for_each_index<kFieldCount<Stored>>([&]<int I>(Index<I> i) {
      constexpr bool kStays = kSame<Cast, void> || (I == 0 && KeepsFirstInputWide<Op>);
      using Element = If<kStays, Field<I, Stored>, Cast>;
      field(i, x) = convert<Field<I, typename Op::Input>>(convert<Element>(field(i, stored)));
    });
    return x;
  }

  Op op;
};

// Done, with the fields of each of the other types appended.
template <class Done, class... Types>
struct Flattened {
  using Type = Done;
};
template <class... Done, class Next, class... Rest>
struct Flattened<Tuple<Done...>, Next, Rest...> : Flattened<Tuple<Done..., Next>, Rest...> {};
template <class... Done, class... Next, class... Rest>
struct Flattened<Tuple<Done...>, Tuple<Next...>, Rest...>
    : Flattened<Tuple<Done..., Next...>, Rest...> {};

template <class Stored, class... Members>
struct Fused {
  using Input = Stored;
  using State = Tuple<typename Members::Op::State...>;
  using Output = typename Flattened<Tuple<>, typename Members::Op::Output...>::Type;
  static constexpr bool kAnyOrder = (AnyOrder<typename Members::Op> && ...);

  MONOFOLD_INLINE State identity() const {
    return each([](auto /*i*/, const auto& member) { return member.op.identity(); });
  }

  MONOFOLD_INLINE State lift(const Input& x, int64_t index) const {
    return each([&](auto /*i*/, const auto& member) {
      return detail::lift(member.op, member.input(x), index);
    });
  }

  MONOFOLD_INLINE State combine(const State& earlier, const State& later) const {
    return out_of_line_if<(sizeof(State) > kLongStateBytes), combine_each>(*this, earlier, later);
  }

  template <int N>
  MONOFOLD_INLINE State fold_run(const Array<Input, N>& run, int count, int64_t index) const {
    return each([&]<class M>(auto /*i*/, const M& member) {
      Array<typename M::Op::Input, N> inputs;
      MONOFOLD_UNROLL
      for (int k = 0; k < N; ++k) inputs[k] = member.input(run[k]);
      return detail::fold_run(member.op, inputs, count, index);
    });
  }

  MONOFOLD_INLINE Output finish(const State& state, int64_t count) const {
    Output outputs;
    for_each_index<sizeof...(Members)>([&]<int I>(Index<I> i) {
      const auto own = detail::finish(field(i, members).op, field(i, state), count);
      for_each_index<kOutputCounts[I]>([&]<int J>(Index<J> j) {
        field(Index<outputs_before<I>() + J>{}, outputs) = field(j, own);
      });
    });
    return outputs;
  }

  Tuple<Members...> members;

 private:
  static constexpr int kLongStateBytes = 96;
  static constexpr int kOutputCounts[] = {kFieldCount<typename Members::Op::Output>...};

  template <int I>
  MONOFOLD_INLINE static constexpr int outputs_before() {
    int member = 0;
    return ((member++ < I ? kFieldCount<typename Members::Op::Output> : 0) + ...);
  }

  MONOFOLD_INLINE static State combine_each(const Fused& all, const State& earlier,
                                            const State& later) {
    return all.each([&](auto i, const auto& member) {
      return member.op.combine(field(i, earlier), field(i, later));
    });
  }

  // The states that make(Index<I>, member) gives.
  template <class Make>
  MONOFOLD_INLINE State each(const Make& make) const {
    State state;
    for_each_index<sizeof...(Members)>(
        [&](auto i) { field(i, state) = make(i, field(i, members)); });
    return state;
  }
};

}  // namespace monofold::detail
