// Scans on the CPU.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/subtree_table.hpp>

namespace monofold::detail::cpu {

struct Loops;

// The problem has elements. Unless `carry` is null, it is an inclusive scan of a chunk of longer
// sequences, and that table sums up all before the chunk, and is moved on.
void scan(const Problem& problem, const Loops& loops, const SubtreeTable* carry);

}  // namespace monofold::detail::cpu
