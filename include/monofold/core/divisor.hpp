// Division by a number that the host knows, in three instructions instead of twenty.
#pragma once

#include <monofold/core/integers.hpp>

namespace monofold::detail {

// For dividends from 0, and divisors from 1, to 2^31 - 1.
class Divisor {
 public:
  Divisor() = default;
  MONOFOLD_INLINE constexpr explicit Divisor(int64_t value)
      : value_(static_cast<int>(value)),
        shift_(floor_log2(ceil_pow2(value))),
        multiplier_(static_cast<uint32_t>((int64_t{1} << (31 + shift_)) / value + 1)) {}

  MONOFOLD_INLINE constexpr int value() const { return value_; }

  friend MONOFOLD_INLINE constexpr int operator/(int dividend, const Divisor& by) {
    const uint32_t doubled = 2 * static_cast<uint32_t>(dividend);
    return static_cast<int>(static_cast<uint32_t>(uint64_t{doubled} * by.multiplier_ >> 32) >>
                            by.shift_);
  }
  friend MONOFOLD_INLINE constexpr int operator%(int dividend, const Divisor& by) {
    return dividend - dividend / by * by.value_;
  }

 private:
  int value_;
  int shift_;
  uint32_t multiplier_;
};

}  // namespace monofold::detail
