// The arithmetic of sampling. Masses are integers, so their sums are exact in any order.
#pragma once

#include <monofold/core/any_type.hpp>
#include <monofold/core/integers.hpp>
#include <monofold/ops/parts/ranking.hpp>
#include <monofold/ops/parts/softmax.hpp>

namespace monofold::detail {

// The largest logit's mass is 2^kMassBits, and a row's total must fit 64 bits.
inline constexpr int kMassBits = 40;
inline constexpr int64_t kLongestSampledRow = (int64_t{1} << (64 - kMassBits)) - 1;
// At so many temperatures under the largest, a logit has no mass.
inline constexpr int kMassReach = 28;

// share * total, exactly. The share is from 0 to 1.
struct ExactShare {
  MONOFOLD_INLINE ExactShare(double share, uint64_t total) {
    constexpr int kBits = MathOf<double>::kFractionBits;
    constexpr uint64_t kHalf = 0xffffffff;
    const auto bits = bit_cast<uint64_t>(absolute(share));
    const auto field = static_cast<int>(bits >> kBits);
    const uint64_t fraction = (bits & ((uint64_t{1} << kBits) - 1)) | uint64_t{field != 0} << kBits;
    const uint64_t least = (fraction & kHalf) * (total & kHalf);
    const uint64_t middle = (fraction & kHalf) * (total >> 32) + (least >> 32);
    const uint64_t other = (fraction >> 32) * (total & kHalf) + (middle & kHalf);
    const uint64_t high = (fraction >> 32) * (total >> 32) + (middle >> 32) + (other >> 32);
    const uint64_t low = fraction * total;
    const int shift = min(MathOf<double>::kBias + kBits - field, 127);
    floor = shift < 64 ? high << (64 - shift) | low >> shift : high >> (shift - 64);
    const bool is_whole =
        shift < 64 ? low << (64 - shift) == 0 : low == 0 && floor << (shift - 64) == high;
    ceiling = floor + (is_whole ? 0 : 1);
  }

  uint64_t floor;
  uint64_t ceiling;
};

// In the order of a call's inputs, after the logits and the two fields of their sums.
enum SampleOption { kUniform, kTemperature, kTopK, kTopP, kMinP, kSampleOptions };
inline constexpr int kFirstSampleOption = 3;
inline constexpr int kSampledIndex = kFirstSampleOption + kSampleOptions;
inline constexpr int kSampleOperands = kSampledIndex + 2;

template <class T>
MONOFOLD_INLINE bool is_valid_option(int option, double value) {
  if (option == kTemperature) return value >= 0 && static_cast<T>(value) < highest<T>();
  return option == kTopK ? value >= 1 : value >= 0 && value <= 1;
}

// An option is a number, unless it has the type of an array.
struct SampleOptionSources {
  static constexpr int kNumber = -1;
  double numbers[kSampleOptions];
  int types[kSampleOptions];

  MONOFOLD_INLINE double read(int option, const char* address) const {
    return types[option] == kNumber ? numbers[option] : read_as<double>(types[option], address);
  }
};

// One row's options, and what follows from them.
template <class T>
struct Draw {
  MONOFOLD_INLINE Draw(const Array<double, kSampleOptions>& options, SumOfExponentials<T> own,
                       int length)
      : sum(own),
        uniform(options[kUniform]),
        top_p(options[kTopP]),
        temperature(static_cast<T>(options[kTemperature])) {
    MONOFOLD_UNROLL
    for (int i = 0; i < kSampleOptions; ++i) is_valid &= is_valid_option<T>(i, options[i]);
    if (is_valid && options[kTopK] < length) top_k = static_cast<int>(options[kTopK]);
    is_greedy = !is_valid || !is_finite(sum.largest) || temperature == 0 || top_k == 1;
    if (!is_greedy) least_mass = ExactShare(options[kMinP], uint64_t{1} << kMassBits).ceiling;
  }

  // floor(2^40 * exp((x - largest) / temperature)), with the float32 exp.
  MONOFOLD_INLINE float scaled_exp(T x) const {
    T gap = larger(x - sum.largest, temperature * -(kMassReach + 2));
    if (temperature != 1) gap /= temperature;
    const auto parts =
        exp_parts<kMassBits, false>(larger(static_cast<float>(gap), -(kMassReach + 2.0F)));
    return bit_cast<float>(bit_cast<uint32_t>(parts.fraction) + parts.exponent_bits);
  }
  MONOFOLD_INLINE uint64_t mass(T x) const { return static_cast<uint64_t>(scaled_exp(x)); }

  // What min_p leaves of it.
  MONOFOLD_INLINE uint64_t kept(uint64_t mass) const { return mass < least_mass ? 0 : mass; }

  // The least that top_p keeps.
  MONOFOLD_INLINE uint64_t wanted_mass(uint64_t total) const {
    return max<uint64_t>(ExactShare(top_p, total).ceiling, 1);
  }

  // The result is the first element whose running mass is over this.
  MONOFOLD_INLINE uint64_t drawn_mass(uint64_t total) const {
    return min(ExactShare(uniform, total).floor, total - 1);
  }

  MONOFOLD_INLINE T log_probability(T x) const {
    return is_valid ? LogSoftmax::apply(LogSoftmax::normalizer(sum), x) : quiet_nan<T>();
  }

  SumOfExponentials<T> sum;
  double uniform;
  double top_p;
  T temperature;
  int top_k = 0;  // if it keeps all
  bool is_valid = true;
  bool is_greedy;
  uint64_t least_mass = 0;
};

}  // namespace monofold::detail
