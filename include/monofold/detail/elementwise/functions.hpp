// The functions of the elementwise kernel. Each is a struct with a name and an apply() of one to
// four floats or doubles, and has its place in ElementwiseFunctions.
#pragma once

#include <monofold/core/activations.hpp>
#include <monofold/core/convert.hpp>
#include <monofold/core/power.hpp>
#include <monofold/core/trigonometry.hpp>

namespace monofold::detail {
namespace functions {

#define MONOFOLD_FUNCTION(Type, name, expression, ...)                    \
  struct Type {                                                           \
    static constexpr const char* kName = name;                            \
    MONOFOLD_INLINE static auto apply(__VA_ARGS__) { return expression; } \
  };
MONOFOLD_FUNCTION(Add, "add", a + b, auto a, auto b)
MONOFOLD_FUNCTION(Subtract, "subtract", a - b, auto a, auto b)
MONOFOLD_FUNCTION(Multiply, "multiply", a* b, auto a, auto b)
MONOFOLD_FUNCTION(Divide, "divide", a / b, auto a, auto b)
MONOFOLD_FUNCTION(Equal, "equal", a == b, auto a, auto b)
MONOFOLD_FUNCTION(Less, "less", a < b, auto a, auto b)
MONOFOLD_FUNCTION(Sqrt, "sqrt", square_root(x), auto x)
MONOFOLD_FUNCTION(Rsqrt, "rsqrt", 1 / square_root(x), auto x)
MONOFOLD_FUNCTION(Exp, "exp", monofold::exp(x), auto x)
MONOFOLD_FUNCTION(Exp2, "exp2", detail::exp2(x), auto x)
MONOFOLD_FUNCTION(Expm1, "expm1", detail::expm1(x), auto x)
MONOFOLD_FUNCTION(Log, "log", monofold::log(x), auto x)
MONOFOLD_FUNCTION(Log1p, "log1p", monofold::log1p(x), auto x)
MONOFOLD_FUNCTION(Log2, "log2", detail::log2(x), auto x)
MONOFOLD_FUNCTION(Log10, "log10", detail::log10(x), auto x)
MONOFOLD_FUNCTION(Sin, "sin", detail::sin(x), auto x)
MONOFOLD_FUNCTION(Cos, "cos", detail::cos(x), auto x)
MONOFOLD_FUNCTION(Tanh, "tanh", detail::tanh(x), auto x)
MONOFOLD_FUNCTION(Erf, "erf", detail::erf(x), auto x)
MONOFOLD_FUNCTION(Sigmoid, "sigmoid", detail::sigmoid(x), auto x)
MONOFOLD_FUNCTION(Silu, "silu", detail::silu(x), auto x)
MONOFOLD_FUNCTION(Softplus, "softplus", detail::softplus(x), auto x)
MONOFOLD_FUNCTION(Gelu, "gelu", detail::gelu(x), auto x)
MONOFOLD_FUNCTION(GeluTanh, "gelu_tanh", detail::gelu_tanh(x), auto x)
MONOFOLD_FUNCTION(Pow, "pow", detail::pow(x, y), auto x, auto y)
MONOFOLD_FUNCTION(SiluGradient, "silu_gradient", g* silu_derivative(x), auto g, auto x)
MONOFOLD_FUNCTION(GeluGradient, "gelu_gradient", g* gelu_derivative(x), auto g, auto x)
MONOFOLD_FUNCTION(GeluTanhGradient, "gelu_tanh_gradient", g* gelu_tanh_derivative(x), auto g,
                  auto x)
// An optimiser's steps.
MONOFOLD_FUNCTION(AddScaled, "add_scaled", monofold::fma(s, b, a), auto a, auto b, auto s)
MONOFOLD_FUNCTION(AddProduct, "add_product", monofold::fma(s* b, c, a), auto a, auto b, auto c,
                  auto s)
MONOFOLD_FUNCTION(AddQuotient, "add_quotient", monofold::fma(s, b / c, a), auto a, auto b, auto c,
                  auto s)
#undef MONOFOLD_FUNCTION

// From the nearer end, so that both ends are exact.
struct Lerp {
  static constexpr const char* kName = "lerp";
  MONOFOLD_INLINE static auto apply(auto a, auto b, auto weight) {
    const bool is_near_a = 2 * absolute(weight) < 1;
    return monofold::fma(is_near_a ? weight : weight - 1, b - a, is_near_a ? a : b);
  }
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

using All = Tuple<Add, Subtract, Multiply, Divide, Equal, Less, Ceil, Fraction, Exponent, Sqrt,
                  Rsqrt, Exp, Exp2, Expm1, Log, Log1p, Log2, Log10, Sin, Cos, Tanh, Erf, Sigmoid,
                  Silu, Softplus, Gelu, GeluTanh, Pow, SiluGradient, GeluGradient, GeluTanhGradient,
                  AddScaled, AddProduct, AddQuotient, Lerp>;

}  // namespace functions

using ElementwiseFunctions = functions::All;

// "cast" takes every type, and is numbered after those.
inline constexpr int kCast = kFieldCount<ElementwiseFunctions>;

template <class Function>
inline constexpr int kArity = requires { Function::apply(1.0F); }               ? 1
                              : requires { Function::apply(1.0F, 1.0F); }       ? 2
                              : requires { Function::apply(1.0F, 1.0F, 1.0F); } ? 3
                                                                                : 4;
template <int Number>
inline constexpr int kArityOf = kArity<Field<Number, ElementwiseFunctions>>;
template <>
inline constexpr int kArityOf<kCast> = 1;

template <int Number, class T, int Arity, class... Earlier>
MONOFOLD_INLINE auto apply_function(const Array<T, Arity>& x, Earlier... earlier) {
  if constexpr (sizeof...(Earlier) == Arity) {
    const auto result = Field<Number, ElementwiseFunctions>::apply(earlier...);
    return convert_result<decltype(Field<Number, ElementwiseFunctions>::apply(earlier...))>(result);
  } else {
    return apply_function<Number>(x, earlier..., x[sizeof...(Earlier)]);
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
