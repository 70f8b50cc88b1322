// The few parts of <type_traits>, <array> and <tuple> that kernels need.
#pragma once

#include <monofold/core/config.hpp>

namespace monofold {

template <class T, int N>
struct Array {
  T items[N];

  MONOFOLD_INLINE constexpr T& operator[](int i) { return items[i]; }
  MONOFOLD_INLINE constexpr const T& operator[](int i) const { return items[i]; }
};

// An operator's several inputs or outputs.
template <class... Fields>
struct Tuple;

template <class Last>
struct Tuple<Last> {
  Tuple() = default;
  MONOFOLD_INLINE constexpr Tuple(Last last) : head(last) {}

  Last head;
};

template <class Head, class Next, class... Rest>
struct Tuple<Head, Next, Rest...> {
  Tuple() = default;
  MONOFOLD_INLINE constexpr Tuple(Head first, Next next, Rest... rest)
      : head(first), tail(next, rest...) {}

  Head head;
  Tuple<Next, Rest...> tail;
};

namespace detail {

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <class A, class B>
concept SameAs = kSame<A, B>;

template <bool Condition, class Then, class Else>
struct Choose {
  using Type = Then;
};
template <class Then, class Else>
struct Choose<false, Then, Else> {
  using Type = Else;
};
template <bool Condition, class Then, class Else>
using If = typename Choose<Condition, Then, Else>::Type;

// A value that is not a Tuple counts as its own only field.
template <int I, class T>
struct FieldOf {
  using Type = T;
};
template <class Head, class... Rest>
struct FieldOf<0, Tuple<Head, Rest...>> {
  using Type = Head;
};
template <int I, class Head, class... Rest>
struct FieldOf<I, Tuple<Head, Rest...>> : FieldOf<I - 1, Tuple<Rest...>> {};
template <int I, class T>
using Field = typename FieldOf<I, T>::Type;

template <class T>
inline constexpr int kFieldCount = 1;
template <class... Fields>
inline constexpr int kFieldCount<Tuple<Fields...>> = sizeof...(Fields);

template <class T>
inline constexpr bool kIsTuple = false;
template <class... Fields>
inline constexpr bool kIsTuple<Tuple<Fields...>> = true;
template <class... Fields>
inline constexpr bool kIsTuple<const Tuple<Fields...>> = true;

template <int I>
struct Index {};

template <int I, class T>
MONOFOLD_INLINE constexpr auto& field(Index<I> /*which*/, T& value) {
  if constexpr (!kIsTuple<T>) {
    return value;
  } else if constexpr (I == 0) {
    return value.head;
  } else {
    return field(Index<I - 1>{}, value.tail);
  }
}

// Calls visit(Index<0>) to visit(Index<N - 1>).
MONOFOLD_EITHER_SIDE
template <int N, class Visit>
MONOFOLD_INLINE constexpr void for_each_index(const Visit& visit) {
  if constexpr (N > 0) {
    for_each_index<N - 1>(visit);
    visit(Index<N - 1>{});
  }
}

}  // namespace detail
}  // namespace monofold
