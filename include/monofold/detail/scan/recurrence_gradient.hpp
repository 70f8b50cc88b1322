// The last steps of a recurrence's gradient in float32. Two scans have left each state's gradient
// in `of_b`, and the state before it in `of_a`. Both are dense.
#pragma once

#include <monofold/core/any_type.hpp>
#include <monofold/detail/plan/layout.hpp>
#include <monofold/ops/parts/scaled.hpp>

namespace monofold::detail {

// NaN if a factor may have left a range that the product is in.
MONOFOLD_INLINE float gate_gradient(float later, float earlier) {
  const float small = smaller(absolute(later), absolute(earlier));
  const float large = larger(absolute(later), absolute(earlier));
  const bool is_sound = large < highest<float>() && (small >= 0x1p-126F || large <= 0x1p20F);
  return is_sound ? later * earlier : quiet_nan<float>();
}

// A step takes several elements that lie far apart, so that a GPU has their loads in flight.
struct MultiplyStates {
  static constexpr const char* kName = "MultiplyStates";
  static constexpr int kEach = 4;

  const float* of_b;
  float* of_a;
  int64_t size;
  uint64_t* has_lost;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t step, const Raise& raise) const {
    const int64_t spacing = ceil_div(size, kEach);
    float products[kEach] = {};
    MONOFOLD_UNROLL
    for (int k = 0; k < kEach; ++k) {
      const int64_t i = min(step + k * spacing, size - 1);
      if (k == 0 || step + k * spacing < size) products[k] = gate_gradient(of_b[i], of_a[i]);
    }
    bool is_lost = false;
    MONOFOLD_UNROLL
    for (int k = 0; k < kEach; ++k) {
      if (step + k * spacing < size) of_a[step + k * spacing] = products[k];
      is_lost |= is_nan(products[k]);
    }
    if (is_lost) raise(*has_lost, 1);
  }
};

// Gives each sequence's initial state its gradient. A sequence that has a lost product is first
// taken again in a loop, whose states have an exponent of any size.
struct FinishGates {
  static constexpr const char* kName = "FinishGates";
  enum { kGrad, kB, kA, kInitial, kOfB, kOfA, kOfInitial, kOperands };

  Layout layout;
  Array<Operand, kOperands> operands;  // in the recurrence's own direction
  bool has_initial;
  const uint64_t* has_lost;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t sequence, const Raise& /*raise*/) const {
    char* starts[kOperands];
    MONOFOLD_UNROLL
    for (int i = 0; i < kOperands; ++i) starts[i] = operands[i].sequence(layout, sequence);
    const auto at = [&](int operand, int64_t i) {
      return starts[operand] + i * operands[operand].folded_strides[0];
    };
    const auto read = [&](int operand, int64_t i) { return load_element<float>(at(operand, i)); };
    const auto write = [&](int operand, int64_t i, float x) {
      store_element(at(operand, i), convert_result<float>(x));
    };
    const int64_t length = layout.folded.count;
    const float of_initial = gate_gradient(read(kOfB, 0), read(kA, 0));
    bool is_lost = has_initial && is_nan(of_initial);
    for (int64_t i = 0; *has_lost != 0 && i < length; ++i) is_lost |= is_nan(read(kOfA, i));
    if (!is_lost) [[likely]]
      return write(kOfInitial, 0, of_initial + 0);

    // Each earlier state waits as a double, in the places of its two results.
    const auto wide = [&](int operand, int64_t i) { return scaled<double>(read(operand, i)); };
    Scaled<double> state = has_initial ? wide(kInitial, 0) : scaled<double>(0.0F);
    for (int64_t i = 0; i < length; ++i) {
      const auto bits = bit_cast<uint64_t>(value_of<double>(state) + 0);
      store_element(at(kOfA, i), static_cast<uint32_t>(bits >> 32));
      store_element(at(kOfB, i), static_cast<uint32_t>(bits));
      state = i == 0 && !has_initial ? wide(kB, 0) : multiply_add(wide(kA, i), state, wide(kB, i));
    }
    // What follows the last result that has a gradient counts for nothing.
    bool is_read = false;
    for (int64_t i = length - 1; i >= 0; --i) {
      state = is_read ? multiply_add(wide(kA, i + 1), state, wide(kGrad, i)) : wide(kGrad, i);
      is_read |= read(kGrad, i) != 0;
      const auto earlier = bit_cast<double>(uint64_t{load_element<uint32_t>(at(kOfA, i))} << 32 |
                                            load_element<uint32_t>(at(kOfB, i)));
      const float later = value_of<float>(state) + 0;
      const float sound = gate_gradient(later, static_cast<float>(earlier));
      const float whole = is_read ? value_of<float>(state * scaled<double>(earlier)) : 0;
      write(kOfA, i, is_nan(sound) ? whole : sound);
      write(kOfB, i, later);
    }
    write(kOfInitial, 0, is_read ? value_of<float>(state * wide(kA, 0)) + 0 : 0);
  }
};

}  // namespace monofold::detail
