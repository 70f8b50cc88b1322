// Statistics whose sums may leave the type's range although their results do not.
//
// Such a state has the sum that plain arithmetic gives, which is the one that counts wherever it is
// in range. Beside it is a rescaled sum, which has a meaning only where it is not (Blue, 1978). So
// a subtree whose plain total is in range needs no other arithmetic.
#pragma once

#include <monofold/core/complex.hpp>
#include <monofold/core/math.hpp>
#include <monofold/core/tree.hpp>

namespace monofold::detail {

// Op has two more members:
//   static bool is_in_range(Plain::State total);
//   static State from_plain(Plain::State total);   also if no operation overflowed or underflowed
template <class Op, class PlainOp>
struct Rescued {
  using Plain = PlainOp;
  using Input = typename Plain::Input;

  template <int N>
  MONOFOLD_INLINE auto fold_run(const Array<Input, N>& run, int count, int64_t index) const {
    const auto total = detail::fold_run(Plain{}, run, count, index);
    if (Op::is_in_range(total) || cannot_leave_range(run, count)) [[likely]]
      return Op::from_plain(total);
    return fold_in_loop(static_cast<const Op&>(*this), run, count, index);
  }

 private:
  // Zeros, constants, masks and NaN are too common for the loop.
  template <int N>
  MONOFOLD_INLINE static bool cannot_leave_range(const Array<Input, N>& run, int count) {
    using T = Real<Input>;
    const auto is_harmless = [](T part) {
      const T size = absolute(part);
      return !((size > 0 && size < T{0x1p-20}) || (size > T{0x1p50} && size < highest<T>()));
    };
    bool all = true;
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) all &= i >= count || all_parts(run[i], is_harmless);
    return all;
  }
};

// A sum that may overflow on the way to a mean.
template <class T>
struct RescuedSum {
  static constexpr T kUp = 0x1p64;
  static constexpr T kDown = 0x1p-64;

  T plain;
  T shrunk;  // times kDown, if `plain` is not finite

  MONOFOLD_INLINE friend RescuedSum operator+(RescuedSum a, RescuedSum b) {
    const T sum = a.plain + b.plain;
    if (is_finite(sum)) [[likely]]
      return {sum, sum};
    const T small = a.times_down() + b.times_down();
    return {small * kUp, small};
  }

  MONOFOLD_INLINE T over(double count) const {
    const bool fits = is_finite(plain);
    const T mean = quotient(fits ? plain : shrunk, count);
    const T result = mean * (fits ? T{1} : +kUp);
    // Rounding must not take the mean of finite numbers past the largest.
    const Bits<T> overflows = is_finite(mean) && !is_finite(result) ? 1 : 0;
    return bit_cast<T>(bit_cast<Bits<T>>(result) - overflows);
  }

  MONOFOLD_INLINE T times_down() const { return is_finite(plain) ? plain * kDown : shrunk; }
};

// A sum of squares, which may overflow or underflow on the way to its root.
template <class T>
struct RescuedSquares {
  static constexpr int kShift = 3 * MathOf<T>::kBias / 4;
  static constexpr T kUp = power_of_two<T>(kShift);
  static constexpr T kDown = power_of_two<T>(-kShift);
  static constexpr T kLeastNormal = power_of_two<T>(1 - MathOf<T>::kBias);
  // From here on, no number of underflows can matter.
  static constexpr T kLeastInRange = kLeastNormal * 0x1p62;

  T plain;
  // If `plain` is too small, the sum with each root times kUp. If it is infinite, times kDown.
  T rescaled;

  MONOFOLD_INLINE static bool is_in_range(T sum) {
    return sum >= kLeastInRange && sum < highest<T>();
  }

  // Whether the underflows of so many squares may have cost the sum its last place.
  MONOFOLD_INLINE static bool has_underflowed(T sum, int64_t count) {
    return sum < kLeastInRange && sum < kLeastNormal * static_cast<T>(count);
  }

  MONOFOLD_INLINE static RescuedSquares from_plain(T sum) { return {sum, sum * kUp * kUp}; }

  MONOFOLD_INLINE T times_down() const {
    return plain < highest<T>() ? plain * kDown * kDown : rescaled;
  }
};

}  // namespace monofold::detail
