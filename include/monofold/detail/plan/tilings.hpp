// What a plan tells its kernel, at compile time (the enums) and at launch (the structs).
#pragma once

#include <monofold/core/divisor.hpp>
#include <monofold/core/integers.hpp>
#include <monofold/detail/plan/layout.hpp>

namespace monofold::detail {

inline constexpr int kWarpSize = 32;
inline constexpr int kVectorBytes = 16;
// The unit in which L2 is read and written. One that two blocks write costs a read and two writes.
inline constexpr int kSectorBytes = 32;
inline constexpr int kReduceThreads = 256;
inline constexpr int kMaxClusterSize = 8;
// No thread folds more than 2^kMaxStepHeight steps in turn.
inline constexpr int kMaxStepHeight = 20;

// How many states in memory a thread loads at once.
MONOFOLD_INLINE constexpr int stored_states_run(int state_bytes) {
  return clamp(floor_pow2(64 / state_bytes), 1, 8);
}

// How an input's elements lie along a sequence.
enum class Access {
  aligned,   // side by side, from a vector boundary
  shifted,   // side by side, from anywhere
  strided,   // a fixed distance apart
  nested,    // along several axes
  constant,  // one number for all, which is among the parameters
};

// Contiguous spans, a fixed stride apart, that are copied to shared memory in whole vectors.
struct Lines {
  int64_t stride;
  int pitch;        // the stride in shared memory, which is the same modulo a vector
  int vectors;      // in each, wherever it starts
  Divisor threads;  // side by side on one
  int at_once;      // how many the block's threads cover
};

// Device memory that belongs to one launch in flight.
struct Scratch {
  // Zero before and after every launch.
  uint32_t* tickets;
  // Word 0 counts launches; any other is valid only if it bears the current count.
  uint64_t* tagged;
  // Holds anything.
  void* plain;
};

template <class Tiling, int Operands = kMaxOperands>
struct KernelArguments {
  Tiling tiling;
  Scratch scratch;
  Arrays<Operands> arrays;
};

}  // namespace monofold::detail
