#pragma once

#include <monofold/ops/parts/affine_run.hpp>
#include <monofold/ops/parts/out_of_line.hpp>
#include <monofold/ops/sum.hpp>

namespace monofold {
namespace detail {

// h[i] = a[i] * h[i - 1] + b[i], for an unsigned T.
template <class T>
struct WrappingRecurrence {
  using Input = Tuple<T, T>;
  using State = Affine<T, T>;
  using Output = T;

  MONOFOLD_INLINE State identity() const { return {1, 0}; }
  MONOFOLD_INLINE State lift(Input x) const { return {x.head, x.tail.head}; }
  MONOFOLD_INLINE State combine(State earlier, State later) const { return later.after(earlier); }
  MONOFOLD_INLINE T finish(State state) const { return state.term; }
};

// The same for floats. Products of gates have twice T's precision, terms have a double's, and each
// has an exponent of any size.
template <class T>
struct ScaledRecurrence {
  using Part = Real<T>;
  using Gate = PartsAs<T, double>;
  using Factor = Doubled<Part>;

  using Input = Tuple<Gate, T>;
  using State = ScaledMap<T, double>;
  using Output = T;
  static constexpr bool kKeepsFirstInputWide = true;

  template <int N>
  using Run = AffineRun<T, double, N>;

  MONOFOLD_INLINE State identity() const { return lift({convert<Gate>(1), T{}}); }

  MONOFOLD_INLINE State lift(Input x) const {
    return {by_parts(x.head, [](double part) { return scaled<Factor>(part); }),
            by_parts(x.tail.head, [](Part part) { return scaled<double>(part); })};
  }

  MONOFOLD_INLINE typename Run<1>::Map lift_plain(Input x, int64_t /*index*/) const {
    return {by_parts(x.head, [](double part) { return exactly<Factor>(part); }),
            convert<Gate>(x.tail.head)};
  }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    return out_of_line_if<kIsComplex<T>, compose>(earlier, later);
  }

  template <int N>
  MONOFOLD_INLINE State fold_run(const Array<Input, N>& run, int count, int64_t index) const {
    return fold_plain_run(*this, run, count, index);
  }

  MONOFOLD_INLINE T finish(State state) const {
    return by_parts(state.term, [](Scaled<double> part) { return value_of<Part>(part) + 0; });
  }

 private:
  MONOFOLD_INLINE static State compose(State earlier, State later) {
    State both = later.after(earlier);
    if constexpr (!kIsComplex<T>) {
      if (!is_finite(both.term.fraction)) [[unlikely]] {
        if (is_nan(both.term.fraction)) both.term = settle_nan(earlier, later);
        // After a zero gate, an infinite one meets nothing from before the subtree.
        if (rounded(earlier.factor).fraction == 0) both = {earlier.factor, {both.term.fraction, 0}};
      }
    }
    return both;
  }

  // An infinite gate makes NaN of a subtree's zero term, but a loop would have multiplied the state
  // from before the subtree. This exponent marks a NaN that waits for that.
  static constexpr int64_t kWaiting = lowest<int64_t>() / 2;

  MONOFOLD_INLINE static Scaled<double> settle_nan(State earlier, State later) {
    const auto waits = [](Scaled<double> term) { return term.exponent == kWaiting; };
    const Scaled<double> carried = rounded(later.factor) * earlier.term;
    if (is_nan(later.term.fraction) && !waits(later.term)) return {quiet_nan<double>(), 0};
    // An infinite term shows that the infinite gate has met a state, which a zero does not change.
    const bool has_met = !is_finite(later.term.fraction) && !waits(later.term) &&
                         !is_nan(rounded(later.factor).fraction);
    if (earlier.term.fraction == 0 && has_met) return later.term;
    if (earlier.term.fraction == 0 || waits(earlier.term)) return {quiet_nan<double>(), kWaiting};
    return {waits(later.term) ? carried.fraction : quiet_nan<double>(), 0};
  }
};

template <class T>
using LinearRecurrence = If<kIsInexact<T>, ScaledRecurrence<T>, WrappingRecurrence<T>>;

}  // namespace detail

namespace ops {

struct linear_recurrence : sum {
  static constexpr const char* kInputNames[] = {"a", "b"};

  template <class T>
  using Operator = detail::LinearRecurrence<detail::Summed<T>>;
};

}  // namespace ops
}  // namespace monofold
