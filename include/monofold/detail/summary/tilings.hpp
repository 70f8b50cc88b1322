// What the plans of a summary tell its kernels.
#pragma once

#include <monofold/core/divisor.hpp>
#include <monofold/detail/plan/subtree_table.hpp>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail {

inline constexpr int kSummaryThreads = 512;

enum class SummaryStep { extend, finish };

// A block is `across` x `down` threads: x picks the sequence, and y the position along it.
struct SummaryTiling {
  SubtreeTable table;
  Join join;
  // The later range's summary, unless it is to be made from elements.
  SubtreeTable later;
  // Totals of the elements [body_begin, body_end), for each tile and sequence; or null.
  const void* totals;
  int64_t body_begin;
  int64_t body_end;
  int tile_height;
  int heights;  // of the later range
  Divisor across;
  int down;
};

}  // namespace monofold::detail
