// Plans and launches scans.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/subtree_table.hpp>

#include "runtime/cuda/queue.hpp"

namespace monofold::detail::gpu {

inline constexpr const char* kScanScopeNames[] = {"ScanScope::run", "ScanScope::thread",
                                                  "ScanScope::block", "ScanScope::persistent",
                                                  "ScanScope::grid"};
inline constexpr const char* kStagingNames[] = {"Staging::span", "Staging::swizzled",
                                                "Staging::lines"};

// In both, the problem has elements.
void scan(const Queue& queue, const OperatorSource& op, Problem problem);

// Scans the start of a chunk, or all of it, in one launch, and returns how many elements that was.
// The scan is inclusive. The table sums up all before the chunk, and is moved on. It has no right
// children, so a launch may write the next totals there, and the two sides then change places.
int64_t continue_scan(const Queue& queue, const OperatorSource& op, const Problem& problem,
                      SubtreeTable& table);

}  // namespace monofold::detail::gpu
