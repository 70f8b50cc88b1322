#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/tree.hpp>
#include <monofold/ops/parts/out_of_line.hpp>
#include <monofold/ops/parts/product_run.hpp>
#include <monofold/ops/sum.hpp>

namespace monofold {
namespace detail {

// T is an unsigned type, or a fraction whose products are known to stay in range.
template <class T>
struct PlainProduct {
  using Input = T;
  using State = T;
  using Output = T;
  static constexpr bool kAnyOrder = kIsUnsigned<T>;

  MONOFOLD_INLINE T identity() const { return T{1}; }
  MONOFOLD_INLINE T lift(T x) const { return x; }
  MONOFOLD_INLINE T combine(T earlier, T later) const { return earlier * later; }
  MONOFOLD_INLINE T finish(T state) const { return state; }
};

// With twice T's precision, and an exponent of any size for each part.
template <class T>
struct ScaledProduct {
  using Fraction = Doubled<Real<T>>;
  using Input = T;
  using State = PartsAs<T, Scaled<Fraction>>;
  using Output = T;

  // A complex128's tails would show that a sum of scaled numbers limits the gap between them.
  template <int N>
    requires(!kSame<T, Complex<double>>)
  using Run = ProductRun<T, N>;

  MONOFOLD_INLINE State identity() const { return lift(convert<T>(1)); }

  MONOFOLD_INLINE PlainFactor<T> lift_plain(T x, int64_t /*index*/) const {
    return by_parts(x, [](Real<T> part) { return exactly<Fraction>(part); });
  }

  MONOFOLD_INLINE State lift(T x) const {
    return by_parts(x, [](Real<T> part) { return scaled<Fraction>(part); });
  }

  MONOFOLD_INLINE static State product(State earlier, State later) { return earlier * later; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    return out_of_line_if<kIsComplex<T>, product>(earlier, later);
  }

  // A run of moderate elements needs no exponents.
  template <int N>
  MONOFOLD_INLINE State fold_run(const Array<T, N>& run, int count, int64_t /*index*/) const {
    Array<PlainFactor<T>, N> factors;
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) factors[i] = lift_plain(i < count ? run[i] : convert<T>(1), 0);
    if (!stay_in_range<T>(factors)) [[unlikely]]
      return fold_in_loop(*this, run, count, 0);
    // A real 1 changes no bit of a double, and the check has those products already.
    const auto total = fold_unrolled<N>(PlainProduct<PlainFactor<T>>{}, kSame<T, float> ? N : count,
                                        [&](int i) { return factors[i]; });
    return by_parts(total, [](Fraction part) { return normalized(part); });
  }

  MONOFOLD_INLINE T finish(State state) const {
    return by_parts(state, [](Scaled<Fraction> part) { return value_of<Real<T>>(part); });
  }
};

}  // namespace detail

namespace ops {

struct prod : sum {
  static constexpr auto kNeutral = detail::Neutral::one;
  template <class T>
  using Operator = detail::If<detail::kIsInexact<T>, detail::ScaledProduct<detail::Summed<T>>,
                              detail::PlainProduct<detail::Summed<T>>>;
};

}  // namespace ops
}  // namespace monofold
