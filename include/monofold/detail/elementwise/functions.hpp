// The functions of the elementwise kernel. Each is a struct with a name and an apply() of one or
// two floats or doubles, and has its place in ElementwiseFunctions.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/math.hpp>

namespace monofold::detail {
namespace functions {

struct Add {
  static constexpr const char* kName = "add";
  MONOFOLD_INLINE static auto apply(auto a, auto b) { return a + b; }
};

struct Subtract {
  static constexpr const char* kName = "subtract";
  MONOFOLD_INLINE static auto apply(auto a, auto b) { return a - b; }
};

struct Multiply {
  static constexpr const char* kName = "multiply";
  MONOFOLD_INLINE static auto apply(auto a, auto b) { return a * b; }
};

struct Divide {
  static constexpr const char* kName = "divide";
  MONOFOLD_INLINE static auto apply(auto a, auto b) { return a / b; }
};

struct Equal {
  static constexpr const char* kName = "equal";
  MONOFOLD_INLINE static bool apply(auto a, auto b) { return a == b; }
};

struct Less {
  static constexpr const char* kName = "less";
  MONOFOLD_INLINE static bool apply(auto a, auto b) { return a < b; }
};

// In arithmetic that vectorises on every CPU, as std::ceil does not.
struct Ceil {
  static constexpr const char* kName = "ceil";

  template <class T>
  MONOFOLD_INLINE static T apply(T x) {
    // Adding this rounds to an integer, and every larger number is one.
    constexpr T kRounder = power_of_two<T>(MathOf<T>::kFractionBits);
    const Bits<T> sign = bit_cast<Bits<T>>(x) ^ bit_cast<Bits<T>>(absolute(x));
    const auto with_sign = [&](T y) { return bit_cast<T>(bit_cast<Bits<T>>(y) | sign); };
    const T nearest = with_sign(absolute(x) + kRounder - kRounder);
    return absolute(x) < kRounder ? with_sign(nearest < x ? nearest + 1 : nearest) : x;
  }
};

// x as fraction * 2^exponent, with |fraction| in [1/2, 1). Zeros, infinities and NaN are their own
// fraction.
template <class T>
struct Frexp {
  MONOFOLD_INLINE explicit Frexp(T x) {
    constexpr int kShift = MathOf<T>::kFractionBits;
    constexpr auto kMask = bit_cast<Bits<T>>(highest<T>());
    const bool is_subnormal = absolute(x) < power_of_two<T>(1 - MathOf<T>::kBias);
    const auto bits = bit_cast<Bits<T>>(x * (is_subnormal ? power_of_two<T>(kShift) : 1));
    const int bias = MathOf<T>::kBias - 1 + (is_subnormal ? kShift : 0);
    const bool splits = x != 0 && is_finite(x);
    fraction = splits ? bit_cast<T>((bits & ~kMask) | bit_cast<Bits<T>>(T{0.5})) : x;
    exponent = splits ? static_cast<int32_t>((bits & kMask) >> kShift) - bias : 0;
  }

  T fraction;
  int32_t exponent;
};

struct Fraction {
  static constexpr const char* kName = "fraction";
  MONOFOLD_INLINE static auto apply(auto x) { return Frexp(x).fraction; }
};

struct Exponent {
  static constexpr const char* kName = "exponent";
  MONOFOLD_INLINE static int32_t apply(auto x) { return Frexp(x).exponent; }
};

}  // namespace functions

using ElementwiseFunctions = Tuple<functions::Add, functions::Subtract, functions::Multiply,
                                   functions::Divide, functions::Equal, functions::Less,
                                   functions::Ceil, functions::Fraction, functions::Exponent>;

// "cast" takes every type, and is numbered after those.
inline constexpr int kCast = kFieldCount<ElementwiseFunctions>;

template <class Function>
inline constexpr int kArity = requires { Function::apply(1.0F); } ? 1 : 2;
template <int Number>
inline constexpr int kArityOf = kArity<Field<Number, ElementwiseFunctions>>;
template <>
inline constexpr int kArityOf<kCast> = 1;

template <int Number, class T, int Arity>
MONOFOLD_INLINE auto apply_function(const Array<T, Arity>& x) {
  using Function = Field<Number, ElementwiseFunctions>;
  const auto as_result = []<class Result>(Result y) { return convert_result<Result>(y); };
  if constexpr (Arity == 1) {
    return as_result(Function::apply(x[0]));
  } else {
    return as_result(Function::apply(x[0], x[1]));
  }
}

// As in PyTorch, 16-bit floats are reached through float, which may round twice. A complex number
// is only cast to another, or to bool: for the rest, the caller takes its real part.
template <class To, class From>
MONOFOLD_INLINE To cast_element(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kIsComplex<To> && !kIsComplex<From>) {
    return {convert_result<Real<To>>(convert<Real<To>>(x)), 0};
  } else if constexpr (kIsHalf<To> || kIsHalf<From>) {
    return convert_result<To>(convert<float>(x));
  } else {
    return convert_result<To>(x);
  }
}

}  // namespace monofold::detail
