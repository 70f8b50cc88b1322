// What surrounds an operator that comes as text. That text goes into a namespace inside
// monofold::math, and so finds the library's types and functions first.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/description.hpp>
#include <monofold/ops/parts/operator_math.hpp>

#ifdef __CUDACC_RTC__
#define MONOFOLD_OFFSET_OF(Type, member) __INTADDR__(&static_cast<Type*>(nullptr)->member)
#else
#define MONOFOLD_OFFSET_OF(Type, member) __builtin_offsetof(Type, member)
#endif

#ifndef INFINITY
#define INFINITY (::monofold::math::highest<float>())
#define NAN (::monofold::math::quiet_nan<float>())
#endif

namespace monofold::math {
namespace mf = ::monofold;
}

namespace monofold::detail {

template <class T>
using Widened = If<kIsHalf<T>, float, T>;

// An operator for arrays of the types Each, whose common type is T. A template may have one
// parameter for that, or one for each array.
template <class Fold, bool IsTemplate>
struct Instance {
  using Op = Fold;
  static constexpr bool kIsTemplate = IsTemplate;
};

template <class Op, class T, class... Each>
Instance<Op, false> instance_of();

template <template <class...> class Op, class T, class... Each>
MONOFOLD_INLINE auto instance_of() {
  if constexpr (requires { typename Op<T>; }) {
    return Instance<Op<Widened<T>>, true>{};
  } else {
    static_assert(
        requires { typename Op<Each...>; },
        "an operator's template has one type parameter, or one for each array of x");
    return Instance<Op<Widened<Each>...>, true>{};
  }
}

// The operator that four expressions make.
template <class T, class Expressions, bool Any>
struct FromExpressions {
  using Input = T;
  // Where C++ would compute in int, a square or a long sum would overflow it.
  static constexpr bool kIsPromoted = kSame<decltype(T{} + T{}), int>;
  using Lifted = decltype(Expressions::lift(T{}));
  using Combined = decltype(Expressions::combine(Lifted{}, Lifted{}));
  using State = If<kSame<Combined, int> && (kIsPromoted || !kSame<Lifted, int>), int64_t, Combined>;
  using Output = decltype(Expressions::finish(State{}));
  static constexpr bool kAnyOrder = Any;

  MONOFOLD_INLINE State identity() const {
    return convert<State>(Expressions::template identity<State>());
  }

  MONOFOLD_INLINE State lift(T x) const {
    return convert<State>(Expressions::lift(If<kIsPromoted, int64_t, T>{x}));
  }

  MONOFOLD_INLINE State combine(State a, State b) const { return Expressions::combine(a, b); }
  MONOFOLD_INLINE Output finish(State a) const { return Expressions::finish(a); }
};

inline constexpr int kMaxParameters = 16;

// A data member that Python gives a value.
struct Parameter {
  int type;
  int offset;
};

template <class T, int Offset>
MONOFOLD_INLINE constexpr Parameter parameter() {
  static_assert(kTypeNumber<T> >= 0 && !kIsHalf<T>,
                "a parameter must be a number, such as a float or an int64_t");
  return {kTypeNumber<T>, Offset};
}

// The library finds this in the compiled code by its mark, and so need not run any of it.
struct SourceDescription {
  // No variable, which would be a second place that has it.
  enum : uint64_t { kMark = 0x9c1e'57d3'b08a'64f2 };

  uint64_t mark;
  Description op;
  bool is_template;
  Parameter parameters[kMaxParameters];
};

struct AnyValue {
  template <class T>
  operator T() const;
};

template <class Op, class... Given>
inline constexpr bool kHasMoreMembers = sizeof...(Given) == 0 ? !__is_empty(Op) : requires {
  Op{(Given{}, AnyValue{})..., AnyValue{}};
};

// Without them, a template's functions would not be compiled until a kernel needs them.
template <class Op>
MONOFOLD_INLINE constexpr auto functions_of() {
  if constexpr (Operator<Op>) {
    return &try_on_device<Op>;
  } else {
    return nullptr;
  }
}

template <class Chosen, class... Given>
MONOFOLD_INLINE constexpr SourceDescription describe_source(Given... parameters) {
  using Op = typename Chosen::Op;
  if constexpr (is_usable<Op>()) {
    static_assert(!kHasMoreMembers<Op, Given...>,
                  "each of an operator's data members needs a value in parameters");
    return {SourceDescription::kMark, description_of<Op>(), Chosen::kIsTemplate, {parameters...}};
  } else {
    return {};
  }
}

}  // namespace monofold::detail
