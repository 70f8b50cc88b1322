// Cheaper arithmetic that has an operator's bits as long as nothing overflows or underflows, which
// the processor's flags tell. A plain form is an operator with these further members:
//
//   kHeight             of the largest subtrees that are worth trying
//   widen(total)        the operator's own state
//   is_in_range(total)  whether that is right even if the flags were raised
#pragma once

#include <monofold/core/operator.hpp>
#include <monofold/ops/parts/scaled.hpp>

namespace monofold::detail {

template <class T>
struct ScaledProduct;
template <class T>
struct NanProduct;
template <class T>
struct ScaledAverage;

namespace cpu {

template <class Op>
struct PlainRescued : Op::Plain {
  using State = typename Op::Plain::State;
  static constexpr bool kIsPlainForm = true;
  // A float counts so many elements exactly.
  static constexpr int kHeight = 22;

  static typename Op::State widen(const State& total) { return Op::from_plain(total); }
  static bool is_in_range(const State& total) { return Op::is_in_range(total); }
};

// ScaledProduct without its exponents.
template <class T, bool HasFma>
struct PlainFractions {
  using Fraction = Doubled<Real<T>>;
  using Wide = PartsAs<T, Scaled<Fraction>>;
  using Input = T;
  using State = PartsAs<T, Fraction>;
  using Output = T;
  static constexpr bool kIsPlainForm = true;
  static constexpr bool kHasExponents = true;
  // So many factors from 2^-15 to 2^15 stay in range.
  static constexpr int kHeight = 6;

  static State lift(T x) {
    return by_parts(x, [](Real<T> part) { return exactly<Fraction>(part); });
  }

  static State lift_pair(T earlier, T later) {
    if constexpr (kSame<T, double>) {
      return {earlier * later, error_of(earlier, later)};
    } else {
      return lift(earlier) * lift(later);
    }
  }

  static State combine(State a, State b) {
    if constexpr (kSame<T, double>) {
      return {a.head * b.head,
              error_of(a.head, b.head) + (a.head * b.tail + a.tail * (b.head + b.tail))};
    } else {
      return a * b;
    }
  }

  static T finish(State total, double first = 1, double second = 1, double third = 1) {
    return by_parts(rounded(total), [&](double part) {
      return static_cast<Real<T>>(part * first * second * third);
    });
  }

  static bool is_in_range(State /*total*/) { return false; }

  // An exact result raises no flag, even if it is subnormal.
  static Wide widen(State total) {
    return by_parts(total, [](Fraction part) {
      const int64_t shift = head_size(part) < 1 ? 64 : -64;
      return normalized(part * two_to_the<double>(shift), -shift);
    });
  }

  // A state is fraction(state) * 2^exponent(state). The fraction is under 1/2, so that adding a
  // product's tail to its head cannot overflow.
  static int64_t exponent(Wide state) {
    if constexpr (kIsComplex<T>) {
      const int64_t real = state.real.exponent;
      const int64_t imag = state.imag.exponent;
      const int64_t leader = state.imag.fraction == 0 ? real : max(real, imag);
      return (state.real.fraction == 0 ? imag : leader) + 2;
    } else {
      return state.exponent + 2;
    }
  }

  static State fraction(Wide state) {
    if constexpr (kIsComplex<T>) {
      // A part that lies too far below the other underflows here, which raises the flag.
      const int64_t common = exponent(state);
      return by_parts(state, [&](Scaled<double> part) {
        const int64_t step = clamp<int64_t>(part.exponent - common, -1000, 0);
        const int64_t rest = clamp<int64_t>(part.exponent - common - step, -1000, 0);
        return part.fraction * two_to_the<double>(step) * two_to_the<double>(rest);
      });
    } else {
      return state.fraction * 0.25;
    }
  }

 private:
  static double error_of(double a, double b) {
    return HasFma ? monofold::fma(a, b, -(a * b)) : LanesOf<double>::product_error(a, b, a * b);
  }
};

template <class T, bool HasFma>
struct PlainPresentFractions : PlainFractions<T, HasFma> {
  using Whole = PlainFractions<T, HasFma>;

  static auto lift(T x) { return Whole::lift(NanProduct<T>::or_one(x)); }
  static auto lift_pair(T earlier, T later) {
    return Whole::lift_pair(NanProduct<T>::or_one(earlier), NanProduct<T>::or_one(later));
  }
  // With exponents, a scan would use vector loops that lift as prod does.
  static constexpr bool kHasExponents = false;
};

// The flags tell what the operator's own Plain marks with NaN, which raises none.
template <class Op>
struct PlainAverage : Op::Sums {
  using State = typename Op::Sums::State;
  static constexpr bool kIsPlainForm = true;
  static constexpr int kHeight = 22;

  static typename Op::State widen(const State& total) { return Op::from_plain(total); }
  static bool is_in_range(const State& /*total*/) { return false; }
};

template <class Op>
concept IsPlainForm = Op::kIsPlainForm;
template <class Form>
concept LiftsPairs = IsPlainForm<Form> && requires { &Form::lift_pair; };
template <class Form>
concept HasExponents = Form::kHasExponents;

template <class Op, bool HasFma>
struct PlainFormOf {
  using Type = If<IsRescued<Op>, PlainRescued<Op>, void>;
};

// A complex128's tails would show that a sum of scaled numbers limits the gap between them.
template <class T, bool HasFma>
struct PlainFormOf<ScaledProduct<T>, HasFma> {
  using Type = If<kSame<T, Complex<double>>, void, PlainFractions<T, HasFma>>;
};
template <class T, bool HasFma>
struct PlainFormOf<ScaledAverage<T>, HasFma> {
  using Type = PlainAverage<ScaledAverage<T>>;
};
template <WideFloat T, bool HasFma>
struct PlainFormOf<NanProduct<T>, HasFma> {
  using Type = PlainPresentFractions<T, HasFma>;
};

}  // namespace cpu
}  // namespace monofold::detail
