// What the plan of a segmented call, or of a sparse product, tells its kernel.
#pragma once

#include <monofold/core/divisor.hpp>
#include <monofold/detail/plan/partitions.hpp>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

// The entries that a lane takes in one step.
inline constexpr int kRaggedRun = kSubrowLength / kWarpSize;

// Rows as a GPU keeps them: in partitions of one subrow's work, of which each kernel joins as many
// into a tile as suit it. A tile has under 2^16 entries, so the low 16 bits of an offset suffice.
struct CutRows {
  const Cut* cuts;
  const uint16_t* low_offsets;  // in whole vectors
  int partitions;
  int64_t rows;
  int64_t entries;
  bool may_have_long_rows;
  // Whether the host has waited for the plan, so that no kernel in flight still writes it.
  bool is_complete;
};

// A block takes one column of a tile, which is `span` consecutive partitions.
struct RaggedTiling {
  CutRows rows;
  int span;
  Divisor columns;
  int prefetch_tiles;  // how far ahead, or 0

  // Where a tile starts.
  MONOFOLD_INLINE const Cut* cut(uint32_t tile) const {
    return rows.cuts +
           min(tile * static_cast<uint32_t>(span), static_cast<uint32_t>(rows.partitions));
  }
};

// The results of an empty segment, in the outputs' types, if the caller chose them.
struct EmptyResults {
  alignas(kVectorBytes) char bytes[kMaxOutputs][kVectorBytes];
  bool chosen;
};

// What a kernel does with each segment.
enum class Task {
  reduce,
  scan,
  exclusive_scan,
  longer_scan,  // with the result of no elements first
  keep_totals,  // of those that one thread or block does not have whole, for the next launch
  softmax,
  log_softmax,
};

// How entries lie in the arrays. A reverse scan has the mirror image of the rows.
enum class EntryOrder {
  forward,
  backward,
  listed,  // forward, at positions of 4 bytes
  any,
};

inline constexpr int kStripThreads = 128;

// A lane takes a packet of neighbouring columns, and a warp a strip of 2^lane_bits packets.
struct StripTiling {
  int64_t packets;
  int64_t strips;
  int lane_bits;
  int share_bits;  // 2^share_bits warps share the rows of a partition
};

struct SegmentTiling {
  RaggedTiling ragged;
  StripTiling strips;
  // For the last two orders. `order` has each entry's position in the arrays, in 4 or 8 bytes, or
  // is null.
  bool is_mirrored;
  int order_bytes;
  const void* order;
  // For an operator that lifts its first element in its own way: which positions have such a one.
  const uint8_t* starts;
  EmptyResults empty;
};

}  // namespace monofold::detail
