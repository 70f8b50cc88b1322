// What the plan of a softmax tells its kernel.
#pragma once

#include <monofold/core/divisor.hpp>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

inline constexpr int kSoftmaxRowThreads = 512;
inline constexpr int kSoftmaxTileThreads = 256;
inline constexpr int kSoftmaxShortLength = 32;

// Where a block gets the states of its sequences. If they are in scratch memory, a reduction has
// left them there.
enum class StatesFrom { block, cluster, scratch };

// A chunk is what one warp folds at once: a run for each lane.
struct SoftmaxRowsTiling {
  Divisor parts;    // blocks for each row
  int part_chunks;  // for each block
  int row_chunks;   // unless the states are in scratch memory
  int stage_at;     // bytes of shared memory before the elements
};

// The order in which a block goes through its tile of an array.
enum class Walk {
  along,   // one sequence after another
  across,  // the same element of each sequence, and then the next
  packed,  // along sequences that follow one another in memory, as through one span
};

// A tile lies in shared memory in the order of the input's walk, in lines `pitch` elements apart.
struct SoftmaxTilesTiling {
  Divisor sequences;       // of a tile
  Divisor length;          // of each sequence's part in a tile
  Divisor parts;           // tiles along a sequence
  Divisor input_packets;   // in a line of the input's walk
  Divisor output_packets;  // in a line of the output's walk
  int pitch;
  int share;   // elements that one thread folds: a power of two
  int shares;  // in a sequence
  // Bytes of shared memory before each table; the normalizers come first.
  int totals_at;
  int addresses_at;
  int stage_at;
};

}  // namespace monofold::detail
