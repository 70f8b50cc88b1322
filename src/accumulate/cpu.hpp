// The work on a summary whose table is in host memory. See accumulate/cuda.hpp for the arguments.
#pragma once

#include <monofold/detail/cpu/loops.hpp>
#include <monofold/detail/plan/subtrees.hpp>

namespace monofold::detail::cpu {

void append(const Problem& problem, const Loops& loops, const SubtreeTable& table, int64_t begin);
void merge(const Problem& problem, const Loops& loops, const SubtreeTable& table, int64_t begin,
           const SubtreeTable& later, const Range& range);
void finish(const Problem& problem, const Loops& loops, const SubtreeTable& table);

// A table's share of a batch of sequences.
struct TableBatch {
  const Problem& problem;
  const Loops& loops;
  const SubtreeTable& table;
  int64_t first;
  int count;

  char* totals(int height, int64_t position) const {
    return table.total(height, position, first, problem.op.state_bytes);
  }
  void copy(const char* from, char* to) const;

  // Takes in the totals of the subtree that follows a range from `begin` on.
  void push(int64_t begin, int height, int64_t position, const char* states) const;
};

}  // namespace monofold::detail::cpu
