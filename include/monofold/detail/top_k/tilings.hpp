// What the plan of a top_k tells its kernel.
#pragma once

#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

inline constexpr int kTopKMaxThreads = 512;
// The most ranks that a thread offers to its selection at once.
inline constexpr int kTopKMaxUnroll = 4;
inline constexpr int kDoubleRankPositionBits = 20;

// How many of a key's top bits tell the elements of a type apart. A 16-bit float's key is that of
// the float that it widens to, where float16's mantissa follows 9 bits.
MONOFOLD_INLINE constexpr int top_k_key_bits(int element_size, bool is_float16) {
  return is_float16 ? 19 : 8 * element_size;
}

// Who selects from one sequence, or from one part of it.
enum class TopKScope {
  block,
  warp,
  column,  // a warp, for which the whole block loads, side by side
};

// Where the best values of a sequence's runs come from.
enum class TopKRuns {
  scattered,   // its elements
  contiguous,  // its elements, in vectors
  reduced,     // scratch memory, where a reduction has left them
};

struct TopKTiling {
  int k;
  int kept;            // narrowing a selection leaves between k and this many ranks: a power of two
  int max_candidates;  // a selection is narrowed when it has more than this many
  int group_bytes;     // of shared memory
  int strips;          // blocks side by side, each with one sequence for each of its groups
  int parts;           // blocks along a sequence
  int part_runs;
  int fan_in;            // how many parts' selections one block gathers
  uint32_t first_step;   // how far under the best key the search for a threshold starts
  bool writes_across;    // whether the results of neighbouring sequences are neighbours
  void* maxima;          // for TopKRuns::reduced
  int64_t maxima_pitch;  // from one sequence's to the next's, in elements
};

}  // namespace monofold::detail
