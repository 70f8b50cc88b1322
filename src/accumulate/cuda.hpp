// Plans and launches the work on a summary whose table is on the GPU.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/subtrees.hpp>

#include "runtime/cuda/queue.hpp"

namespace monofold::detail::gpu {

// In each, there are sequences, and the summary's range starts at `begin`. If one throws, the table
// is unchanged.

// The problem is the chunk that follows, which has elements.
void append(const Queue& queue, const OperatorSource& op, const Problem& problem,
            const SubtreeTable& table, int64_t begin);

// The later range has elements. Of the problem, only the operator and the types count.
void merge(const Queue& queue, const OperatorSource& op, const Problem& problem,
           const SubtreeTable& table, int64_t begin, const SubtreeTable& later, const Range& range);

// The problem is the reduction of all that the table sums up. Its inputs are not read.
void finish(const Queue& queue, const OperatorSource& op, const Problem& problem,
            const SubtreeTable& table);

}  // namespace monofold::detail::gpu
