#pragma once

#include <monofold/ops/parts/norm.hpp>
#include <monofold/ops/parts/rescued.hpp>

namespace monofold {
namespace detail {

struct SumOfPowers {
  double plain;
  double leader;    // the size whose power is the largest
  double relative;  // if `plain` is out of range, the sum in units of that power
};

// Powers go through exp and log, which would cost a float several bits.
template <class T>
struct PowerNorm {
  using Input = T;
  using State = SumOfPowers;
  using Output = double;

  MONOFOLD_INLINE State identity() const { return {0, order > 0 ? 0 : highest<double>(), 1}; }

  MONOFOLD_INLINE State lift(T x) const {
    const auto size = static_cast<double>(magnitude(x));
    if constexpr (kIsComplex<T>) {
      // A magnitude may overflow or underflow where its parts do not. A high order hardly notices.
      const Real<T> large = larger(absolute(x.real), absolute(x.imag));
      const bool is_lost = size < RescuedSquares<Real<T>>::kLeastNormal || !is_finite(size);
      if (is_lost && large > 0 && is_finite(large) && absolute(order) < 1000) [[unlikely]] {
        return of_multiple(large, magnitude(T{x.real / large, x.imag / large}));
      }
    }
    return {power(size, order), size, 1};
  }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const double sum = earlier.plain + later.plain;
    const bool earlier_leads = (earlier.leader > later.leader) == (order > 0);
    const double leader = earlier_leads ? earlier.leader : later.leader;
    if (Range::is_in_range(sum) || is_nan(sum)) [[likely]]
      return {sum, leader, 1};
    return {sum, leader, in_units_of(leader, earlier) + in_units_of(leader, later)};
  }

  MONOFOLD_INLINE double finish(State sum, int64_t count) const {
    if (!Range::has_underflowed(sum.plain, count) && sum.plain != highest<double>()) [[likely]]
      return root(sum.plain);
    return sum.leader == 0 || !is_finite(sum.leader) ? sum.leader : sum.leader * root(sum.relative);
  }

  MONOFOLD_INLINE double root(double x) const { return monofold::exp(monofold::log(x) / order); }

  double order;

 private:
  using Range = RescuedSquares<double>;

  MONOFOLD_INLINE static double power(double x, double exponent) {
    return monofold::exp(exponent * monofold::log(x));
  }

  // These two are not inlined, or a kernel would have many more copies of exp and log.
  MONOFOLD_NO_INLINE State of_multiple(double leader, double factor) const {
    const double relative = power(factor, order);
    return {power(leader, order) * relative, leader, relative};
  }

  MONOFOLD_NO_INLINE double in_units_of(double leader, State sum) const {
    const double own =
        Range::is_in_range(sum.plain) ? sum.plain / power(sum.leader, order) : sum.relative;
    if (sum.leader == leader) return own;
    return own * power(smaller(sum.leader, leader) / larger(sum.leader, leader), absolute(order));
  }
};

}  // namespace detail

namespace ops {

struct vector_norm : detail::NormBuiltin {
  static constexpr const char* kParameter = "ord";
  static constexpr double kDefault = 2;

  template <class T>
  using Operator = detail::PowerNorm<detail::Computed<T>>;
};

}  // namespace ops
}  // namespace monofold
