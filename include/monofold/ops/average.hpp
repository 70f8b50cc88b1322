#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/tree.hpp>
#include <monofold/ops/parts/builtin.hpp>
#include <monofold/ops/parts/scaled.hpp>

namespace monofold {
namespace detail {

// sum(x * weights) and sum(weights), as doubles or as Scaled ones.
template <class T, class Part>
struct WeightedSums {
  using Input = Tuple<T, T>;
  using Output = T;
  using Number = PartsAs<T, Part>;
  struct State {
    Number terms;
    Number weights;
  };

  MONOFOLD_INLINE State identity() const { return {}; }
  MONOFOLD_INLINE State lift(Input pair) const {
    return {widened(pair.head) * widened(pair.tail.head), widened(pair.tail.head)};
  }
  MONOFOLD_INLINE State combine(State earlier, State later) const {
    return {earlier.terms + later.terms, earlier.weights + later.weights};
  }

  MONOFOLD_INLINE T finish(State sums) const {
    if constexpr (kIsComplex<T>) {
      const auto [c, d] = sums.weights;
      const auto [a, b] = sums.terms;
      // Real weights must not turn an infinite part's neighbour into NaN.
      if (is_zero(d)) return {over(a, c), over(b, c)};
      return {over(a * c + b * d, c * c + d * d), over(b * c - a * d, c * c + d * d)};
    } else {
      return over(sums.terms, sums.weights);
    }
  }

 private:
  static constexpr bool kIsScaled = !kSame<Part, double>;

  MONOFOLD_INLINE static Number widened(T x) {
    return by_parts(x, [](Real<T> part) -> Part {
      if constexpr (kIsScaled) {
        return scaled<double>(part);
      } else {
        return part;
      }
    });
  }
  MONOFOLD_INLINE static bool is_zero(double x) { return x == 0; }
  MONOFOLD_INLINE static bool is_zero(Scaled<double> x) { return x.fraction == 0; }
  MONOFOLD_INLINE static Real<T> over(double a, double b) { return static_cast<Real<T>>(a / b); }
  MONOFOLD_INLINE static double over(Scaled<double> a, Scaled<double> b) {
    return value_of<double>(Scaled<double>{a.fraction / b.fraction, a.exponent - b.exponent});
  }
};

// A product of floats is an exact double, but those of doubles need exponents of their own. See
// ops/parts/rescued.hpp.
template <class T>
struct ScaledAverage : WeightedSums<T, Scaled<double>> {
  using Whole = WeightedSums<T, Scaled<double>>;
  using Sums = WeightedSums<T, double>;

  // Sums of products of moderate numbers do not underflow. Any other number spoils the total.
  struct Plain : Sums {
    MONOFOLD_INLINE typename Plain::State lift(Tuple<T, T> pair) const {
      const auto is_safe = [](double part) { return is_moderate<400>(absolute(part)); };
      const bool are_safe = all_parts(pair.head, is_safe) & all_parts(pair.tail.head, is_safe);
      return Sums::lift({are_safe ? pair.head : convert<T>(quiet_nan<double>()), pair.tail.head});
    }
  };

  MONOFOLD_INLINE static bool is_in_range(typename Plain::State total) {
    return is_finite(total.terms);
  }
  MONOFOLD_INLINE static typename Whole::State from_plain(typename Plain::State total) {
    const auto rescaled = [](double part) { return scaled<double>(part); };
    return {by_parts(total.terms, rescaled), by_parts(total.weights, rescaled)};
  }

  template <int N>
  MONOFOLD_INLINE typename Whole::State fold_run(const Array<Tuple<T, T>, N>& run, int count,
                                                 int64_t index) const {
    const auto total = detail::fold_run(Plain{}, run, count, index);
    if (is_in_range(total)) [[likely]]
      return from_plain(total);
    return fold_in_loop(*this, run, count, index);
  }
};

}  // namespace detail

namespace ops {

struct average : detail::BuiltinDefaults {
  static constexpr bool kTakesDtype = true;
  static constexpr const char* kInputNames[] = {"x", "weights"};
  static constexpr auto kNeutral = detail::Neutral::zero;

  template <class T>
  using Operator = detail::If<detail::kSame<detail::Real<detail::Computed<T>>, float>,
                              detail::WeightedSums<detail::Computed<T>, double>,
                              detail::ScaledAverage<detail::Computed<T>>>;
  template <class T>
  using Result = detail::Inexact<T>;
};

}  // namespace ops
}  // namespace monofold
