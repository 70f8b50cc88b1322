// The gradient of a recurrence that is narrower than float64, as both devices compute it.
// docs/formulas.md has the order. Steps are numbered in the recurrence's own direction.
#pragma once

#include <monofold/core/any_type.hpp>
#include <monofold/detail/plan/tilings.hpp>
#include <monofold/ops/parts/scaled.hpp>

namespace monofold::detail {

inline constexpr int kGradientRun = 16;
inline constexpr int kLongestGradient = 1 << 16;

struct RecurrenceGradientCall {
  enum Role { kGrad, kB, kA, kInitial, kOfB, kOfA, kOfInitial, kOperands };

  // The initial state and its gradient are floats. The others share one type.
  Layout layout;
  Array<Operand, kOperands> operands;
  // 1 if the first result is the initial state.
  int shift;
  int results;
  bool has_terms;  // Otherwise the gates get no gradient.
  bool has_initial;

  MONOFOLD_INLINE int length() const { return static_cast<int>(layout.folded.count); }
};

// One array's steps in one sequence.
struct Steps {
  Steps() = default;
  MONOFOLD_INLINE Steps(const RecurrenceGradientCall& call, int role, int64_t sequence)
      : stride(call.operands[role].folded_strides[0]), count(call.length()) {
    first = call.operands[role].sequence(call.layout, sequence);
    if (role == call.kGrad) first += call.shift * stride, count = call.results - call.shift;
    if ((role == call.kB || role == call.kOfA) && !call.has_terms) count = 0;
    if (role == call.kInitial && !call.has_initial) count = 0;
  }

  template <class T>
  MONOFOLD_INLINE float read(int i, float beyond = 0) const {
    return i < count ? convert<float>(load_element<T>(first + i * stride)) : beyond;
  }

  template <class T>
  MONOFOLD_INLINE void write(int i, float x) const {
    if (i < count) store_element(first + i * stride, convert_result<T>(x + 0));
  }

  char* first;
  int64_t stride;
  int count;
};

// What a run does to the state before it, and to the gradient of the state at its end. Each of `a`,
// `b` and `g` gives a step's float.
struct RunMap {
  RunMap() = default;
  MONOFOLD_INLINE RunMap(const auto& a, const auto& b, const auto& g)
      : product(1), term(0), gradient(0) {
    float largest = 0;
    MONOFOLD_UNROLL
    for (int k = 0; k < kGradientRun; ++k) {
      largest = absolute(a(k)) > largest ? absolute(a(k)) : largest;
      product *= a(k);
      term = monofold::fma(double{a(k)}, term, double{b(k)});
      gradient = monofold::fma(product, double{g(k)}, gradient);
    }
    product += largest > 256 ? quiet_nan<float>() : 0;
  }

  MONOFOLD_INLINE double after(double state) const { return monofold::fma(product, state, term); }

  double product;
  double term;
  double gradient;
};

// The gradient of the state before the runs that it has passed, last to first.
//
// While no gate is over 2^8, and no stretch of runs multiplies by over 2^64, nothing overflows, and
// what underflows cannot grow back into a float's range.
struct Adjoint {
  MONOFOLD_INLINE void pass(double product, double gradient) {
    value = monofold::fma(product, value, gradient);
    const float grown = absolute(static_cast<float>(product)) * growth;
    growth = grown > 1 ? grown : 1;
    is_lost |= grown > 0x1p64F;
  }

  MONOFOLD_INLINE void check(double state) { is_lost |= !is_finite(state); }

  double value = 0;
  float growth = 1;
  bool is_lost = false;
};

// Calls write(k, of_b, of_a) for each step of a run, given the state before it and the gradient of
// the state at its end.
MONOFOLD_INLINE void differentiate_run(const auto& a, const auto& b, const auto& g, double state,
                                       double adjoint, const auto& write) {
  double earlier[kGradientRun];
  MONOFOLD_UNROLL
  for (int k = 0; k < kGradientRun; ++k) {
    earlier[k] = state;
    state = monofold::fma(double{a(k)}, state, double{b(k)});
  }
  MONOFOLD_UNROLL
  for (int k = kGradientRun - 1; k >= 0; --k) {
    adjoint += g(k);
    write(k, static_cast<float>(adjoint), static_cast<float>(adjoint * earlier[k]));
    adjoint *= a(k);
  }
}

// Takes a sequence again in a loop, whose numbers have an exponent of any size.
template <class T>
class GradientRescue {
  using Call = RecurrenceGradientCall;
  using Number = Scaled<double>;

 public:
  MONOFOLD_INLINE GradientRescue(const Call& call, int64_t sequence)
      : call_(call),
        grad_(call, Call::kGrad, sequence),
        b_(call, Call::kB, sequence),
        a_(call, Call::kA, sequence),
        of_b_(call, Call::kOfB, sequence),
        of_a_(call, Call::kOfA, sequence) {
    go_back<kLongestGradient>(0, wide<float>(Steps(call, Call::kInitial, sequence), 0));
  }

  // Of the initial state.
  MONOFOLD_INLINE double adjoint() const { return value_of<double>(adjoint_); }

 private:
  template <class Stored = T>
  MONOFOLD_INLINE static Number wide(const Steps& steps, int i) {
    return scaled<double>(steps.read<Stored>(i));
  }

  // Each level keeps the states before a few parts, and computes those within again.
  template <int Span>
  MONOFOLD_INLINE void go_back(int first, Number state) {
    if constexpr (Span == 1) {
      // What follows the last result that has a gradient counts for nothing.
      is_read_ |= grad_.read<T>(first) != 0;
      adjoint_ = adjoint_ + wide(grad_, first);
      of_b_.write<T>(first, value_of<float>(adjoint_));
      of_a_.write<T>(first, is_read_ ? value_of<float>(adjoint_ * state) : 0);
      if (is_read_) adjoint_ = adjoint_ * wide(a_, first);
    } else {
      constexpr int kParts = min(Span, 8);
      constexpr int kEach = Span / kParts;
      const int last = min((call_.length() - first - 1) / kEach, kParts - 1);
      Number states[kParts];
      MONOFOLD_NO_UNROLL
      for (int i = 0; i < last * kEach; ++i) {
        if (i % kEach == 0) states[i / kEach] = state;
        const Number term = wide(b_, first + i);
        const bool is_gated = first + i > 0 || call_.has_initial;
        state = is_gated ? multiply_add(wide(a_, first + i), state, term) : term;
      }
      states[last] = state;
      MONOFOLD_NO_UNROLL
      for (int part = last; part >= 0; --part) go_back<kEach>(first + part * kEach, states[part]);
    }
  }

  const Call& call_;
  Steps grad_, b_, a_, of_b_, of_a_;
  Number adjoint_ = scaled<double>(0.0F);
  bool is_read_ = false;
};

// After the runs' results have been written.
template <class T>
MONOFOLD_NO_INLINE void finish_gradient(const RecurrenceGradientCall& call, int64_t sequence,
                                        Adjoint adjoint) {
  adjoint.check(adjoint.value);
  double total = adjoint.is_lost ? GradientRescue<T>(call, sequence).adjoint() : adjoint.value;
  if (call.shift != 0) total += Steps(call, call.kGrad, sequence).read<T>(-1);
  Steps(call, call.kOfInitial, sequence).write<float>(0, static_cast<float>(total));
}

inline constexpr int kRunsCarriedAtOnce = 4;

// A block has 2^sequence_bits sequences, and its threads take a run each: a tile of every one.
struct RecurrenceGradientArguments {
  RecurrenceGradientCall call;
  int sequence_bits;
  Scratch scratch;  // for the states before the tiles
};

}  // namespace monofold::detail
