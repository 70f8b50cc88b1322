// What the plan of a segmented call, or of a sparse product, tells its kernel.
#pragma once

#include <monofold/core/divisor.hpp>
#include <monofold/detail/plan/pieces.hpp>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

// Rows as a GPU keeps them: cut at every grain of work, so that each kernel can join as many pieces
// as suit it. Within a piece, the low 16 bits of an offset tell the rest.
struct CutRows {
  const Cut* cuts;
  const uint16_t* low_offsets;  // in whole vectors
  int pieces;
  int64_t rows;
  int64_t entries;
  bool may_have_long_rows;
  // Whether the host has waited for the plan, so that no kernel in flight still writes it.
  bool is_settled;
};

// A block takes one column of `span` neighbouring pieces, as one.
struct PieceTiling {
  CutRows rows;
  int span;
  Divisor columns;
  int prefetch_pieces;  // how far ahead, or 0

  // Of the joined pieces.
  MONOFOLD_INLINE const Cut* cut(uint32_t piece) const {
    return rows.cuts + min(piece * static_cast<uint32_t>(span), static_cast<uint32_t>(rows.pieces));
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
enum class EntryOrder { forward, backward, any };

struct SegmentTiling {
  PieceTiling pieces;
  // Threads that stand side by side on columns share a piece's rows among so many.
  int shares;
  // For EntryOrder::any. `order` has each entry's position in the arrays, in 4 or 8 bytes, or is
  // null.
  bool is_mirrored;
  int order_bytes;
  const void* order;
  EmptyResults empty;
};

inline constexpr int kSegmentColumnThreads = 128;

}  // namespace monofold::detail
