// What the variance and its relatives share.
#pragma once

#include <monofold/ops/parts/builtin.hpp>
#include <monofold/ops/parts/out_of_line.hpp>
#include <monofold/ops/parts/rescued.hpp>

namespace monofold::detail {

// The mean is kept as a distance from the first element. Means far from zero then cancel exactly,
// where Chan's merge would subtract two rounded ones.
template <class T>
struct Moments {
  T first;
  T offset;
  Real<T> count;  // it only weighs, so it may round
  Real<T> squares;
};

template <class T>
struct PlainMoments {
  using Number = Real<T>;
  using Input = T;
  using State = Moments<T>;

  MONOFOLD_INLINE State identity() const { return {}; }

  // A compiler can leave out the addition of -0, but not that of +0.
  MONOFOLD_INLINE State lift(T x) const { return {x, T{} * Number{-1}, 1, -Number{}}; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const T gap = gap_between(earlier, later);
    return {earlier.first, earlier.offset + gap * share(earlier, later),
            earlier.count + later.count,
            (earlier.squares + later.squares) + squares_of_gap(earlier, later, gap)};
  }

  MONOFOLD_INLINE Number finish(State state) const { return state.squares; }

  MONOFOLD_INLINE static T gap_between(State earlier, State later) {
    return (later.first - earlier.first) - (earlier.offset - later.offset);
  }

  MONOFOLD_INLINE static Number squares_of_gap(State earlier, State later, T gap) {
    return inner_product(gap * (earlier.count * share(earlier, later)), gap);
  }

  // Nearly all subtrees meet their equal, which takes no division.
  MONOFOLD_INLINE static Number share(State earlier, State later) {
    return earlier.count == later.count ? Number{0.5} : later.count / (earlier.count + later.count);
  }
};

// The moments of the elements that are not NaN. A subtree that has none changes no state.
template <class T>
struct PresentMoments : PlainMoments<T> {
  using Whole = PlainMoments<T>;
  using State = Moments<T>;

  MONOFOLD_INLINE State lift(T x) const {
    State state = Whole::lift(is_nan(x) ? T{} : x);
    state.count = is_nan(x) ? 0 : 1;
    return state;
  }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    if (later.count == 0) return earlier;
    return earlier.count == 0 ? later : Whole::combine(earlier, later);
  }

  // Without NaN, the counts are constants.
  template <int N>
  MONOFOLD_INLINE State fold_run(const Array<T, N>& run, int count, int64_t index) const {
    bool has_nan = false;
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) has_nan |= i < count && is_nan(run[i]);
#ifdef __CUDA_ARCH__
    // Or the warp would take both ways.
    if (__any_sync(__activemask(), has_nan)) {
      State total = fold_unrolled<N>(WithoutBranches{}, count, [&](int i) { return lift(run[i]); });
      if (total.count <= 1) total = {total.first, lift(T{}).offset, total.count, lift(T{}).squares};
      return total;
    }
#endif
    if (!has_nan) return detail::fold_run(Whole{}, run, count, index);
    return fold_unrolled<N>(*this, count, [&](int i) { return lift(run[i]); });
  }

#ifdef __CUDA_ARCH__
 private:
  // The same in a run, but for the signs of zeros. An absent side has no weight. If its gap
  // overflows, the total is out of range.
  struct WithoutBranches {
    using State = Moments<T>;
    using Number = Real<T>;

    MONOFOLD_DEVICE State combine(State earlier, State later) const {
      const Number count = earlier.count + later.count;
      const Number share = small_quotient(later.count, ::fmax(count, Number{1}));
      if (earlier.count == 0) earlier.first = later.first;
      const T gap = Whole::gap_between(earlier, later);
      return {
          earlier.first, earlier.offset + gap * share, count,
          (earlier.squares + later.squares) + inner_product(gap * (earlier.count * share), gap)};
    }

    // Rounded to nearest, since no quotient of small whole numbers is near a tie.
    MONOFOLD_DEVICE static Number small_quotient(Number dividend, Number divisor) {
      Number inverse;
      if constexpr (kSame<Number, float>) {
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(divisor));
      } else {
        asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(divisor));
        inverse = monofold::fma(inverse, monofold::fma(-divisor, inverse, 1.0), inverse);
      }
      const Number near = dividend * inverse;
      return monofold::fma(monofold::fma(-divisor, near, dividend), inverse, near);
    }
  };
#endif
};

// The moments, and beside them the elements' sum.
template <class T>
struct MomentsAndSum {
  using Input = T;
  struct State {
    Moments<T> moments;
    T sum;
  };

  MONOFOLD_INLINE State identity() const { return {}; }
  MONOFOLD_INLINE State lift(T x) const { return {PlainMoments<T>{}.lift(x), x}; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    return {PlainMoments<T>{}.combine(earlier.moments, later.moments), earlier.sum + later.sum};
  }

  MONOFOLD_INLINE T finish(State state) const { return state.sum; }
};

template <class Op, class T>
struct RescuedMoments : Rescued<Op, PlainMoments<T>> {
  using Plain = PlainMoments<T>;
  using Output = Real<T>;
  using Squares = RescuedSquares<Output>;

  // Once the squares have overflowed, the offset is times kDown too, since a gap may overflow.
  struct State {
    Moments<T> plain;
    Output rescaled;

    MONOFOLD_INLINE Squares squares() const { return {plain.squares, rescaled}; }

    MONOFOLD_INLINE bool is_of_finite_elements() const {
      return is_finite(plain.first) && is_finite(plain.offset);
    }

    MONOFOLD_INLINE Moments<T> times_down() const {
      const bool is_done = !(plain.squares < highest<Output>());
      return {plain.first * Squares::kDown, is_done ? plain.offset : plain.offset * Squares::kDown,
              plain.count, squares().times_down()};
    }
  };

  MONOFOLD_INLINE State identity() const { return {}; }
  MONOFOLD_INLINE State lift(T x) const { return {Plain{}.lift(x), 0}; }

  MONOFOLD_INLINE State combine(State earlier, State later) const {
    const Moments<T> plain = Plain{}.combine(earlier.plain, later.plain);
    if (Op::is_in_range(plain)) [[likely]]
      return {plain, 0};
    return out_of_line_if<kIsComplex<T>, rescue>(earlier, later, plain);
  }

  MONOFOLD_INLINE static State rescue(State earlier, State later, Moments<T> plain) {
    if (plain.squares < highest<Output>()) {
      const T gap = Plain::gap_between(earlier.plain, later.plain) * Squares::kUp;
      return {plain, (earlier.rescaled + later.rescaled) +
                         Plain::squares_of_gap(earlier.plain, later.plain, gap)};
    }
    const Moments<T> small = Plain{}.combine(earlier.times_down(), later.times_down());
    return {{plain.first, small.offset, plain.count, highest<Output>()}, small.squares};
  }

  MONOFOLD_INLINE static State from_plain(Moments<T> total) {
    return {total, Squares::from_plain(total.squares).rescaled};
  }

  MONOFOLD_INLINE Output averaged(Output squares, int64_t count) const {
    return quotient(absolute(squares), max(static_cast<double>(count) - ddof, 0.0));
  }

  double ddof;
};

}  // namespace monofold::detail
