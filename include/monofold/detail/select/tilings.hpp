// What the plan of a selection tells its kernel.
#pragma once

#include <monofold/detail/plan/tilings.hpp>
#include <monofold/detail/select/keys.hpp>

namespace monofold::detail {

inline constexpr int kDigitBits = 8;
// One for each digit, and the last for NaN. The odd count also spreads columns over the banks.
inline constexpr int kSelectBins = (1 << kDigitBits) + 1;
inline constexpr int kMostQuantiles = 32;
inline constexpr int kSelectThreads = 512;

// A block takes a strip of sequences, a part of their length, and one goal.
template <class Goals>
struct SelectTiling {
  int strip;  // a power of two
  bool in_columns;
  int goals;
  int digits;  // of a key
  int parts;
  int64_t part_length;
  // With several parts: each digit takes a launch, then the keys do, and then the results.
  int launch;
  Goals own;
};

// What the parts of one sequence add up for a goal, in 64-bit words.
MONOFOLD_INLINE constexpr int shared_words(int digits) { return digits * kSelectBins + 2; }

// The operands are x, perhaps a mask, and the results.
struct QuantileGoals {
  QuantileRule rule;
  int64_t stride;  // between the results of one sequence
  double q[kMostQuantiles];
};

// For each sequence.
struct TopThreshold {
  TopCandidate last;
  uint64_t taken;
};

// A first selection finds the kth key, and a second the position of the last that ties with it.
struct TopKGoal {
  TopKeys keys;
  int64_t k;
  bool finds_position;
  TopThreshold* thresholds;
};

struct TopKSortTiling {
  TopKGoal goal;
  int index_bytes;
  bool in_columns;
  // 0 gathers the candidates. Then sorted runs of this length are merged, until they are the
  // results.
  int64_t run;
  const TopCandidate* from;
  TopCandidate* to;
};

}  // namespace monofold::detail
