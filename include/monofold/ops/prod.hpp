#pragma once

#include <monofold/core/tree.hpp>
#include <monofold/ops/parts/scaled.hpp>
#include <monofold/ops/sum.hpp>

namespace monofold {
namespace detail {

// T is an unsigned type, or a float whose products are known to stay in range.
template <class T>
struct PlainProduct {
  using Input = T;
  using State = T;
  using Output = T;
  static constexpr bool kAnyOrder = !kIsFloat<T>;

  MONOFOLD_INLINE T identity() const { return T{1}; }
  MONOFOLD_INLINE T lift(T x) const { return x; }
  MONOFOLD_INLINE T combine(T earlier, T later) const { return earlier * later; }
  MONOFOLD_INLINE T finish(T state) const { return state; }
};

// Each product is rounded as if T's exponent had no limit.
template <class T>
struct RealProduct {
  using Input = T;
  using State = Scaled<T>;
  using Output = T;

  MONOFOLD_INLINE State identity() const { return {1, 0}; }
  MONOFOLD_INLINE State lift(T x) const { return scaled(x); }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const T fraction = earlier.fraction * later.fraction;
    const bool carries = absolute(fraction) >= 2;
    return {carries ? fraction / 2 : fraction, earlier.exponent + later.exponent + carries};
  }

  // A run's fractions cannot overflow, so they are brought back under 2 only once.
  template <int N>
    requires(N < MathOf<T>::kBias)
  MONOFOLD_INLINE State fold_run(const Array<T, N>& run, int count, int64_t /*index*/) const {
    T least = highest<T>();
    T most = 0;
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) {
      if (i >= count) continue;
      least = smaller(least, absolute(run[i]));
      most = larger(most, absolute(run[i]));
    }
    if (is_normal(least) && is_normal(most)) [[likely]] {
      return multiply<N>(count,
                         [&](int i) { return State{fraction_of(run[i]), exponent_of(run[i])}; });
    }
    return multiply<N>(count, [&](int i) { return scaled(run[i]); });
  }

  MONOFOLD_INLINE T finish(State state) const { return state.value(); }

 private:
  template <int N, class Factor>
  MONOFOLD_INLINE static State multiply(int count, const Factor& factor) {
    int exponent = 0;
    const State total = scaled(fold_unrolled<N>(PlainProduct<T>{}, count, [&](int i) {
      const State each = factor(i);
      exponent += static_cast<int>(each.exponent);
      return each.fraction;
    }));
    return {total.fraction, total.exponent + exponent};
  }
};

// Scaling may round the smaller part, so an element is scaled only when it is multiplied.
template <class T>
struct ComplexProduct {
  using Input = T;
  using State = Scaled<T>;
  using Output = T;

  MONOFOLD_INLINE State identity() const { return {{1, 0}, 0}; }
  MONOFOLD_INLINE State lift(T x) const { return {x, 0}; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const State a = scaled(earlier.fraction);
    const State b = scaled(later.fraction);
    return {a.fraction * b.fraction, earlier.exponent + later.exponent + a.exponent + b.exponent};
  }

  MONOFOLD_INLINE T finish(State state) const { return state.value(); }
};

template <class T>
using Product =
    If<kIsComplex<T>, ComplexProduct<T>, If<kIsFloat<T>, RealProduct<T>, PlainProduct<T>>>;

}  // namespace detail

namespace ops {

struct prod : sum {
  template <class T>
  using Operator = detail::Product<detail::Summed<T>>;
};

}  // namespace ops
}  // namespace monofold
