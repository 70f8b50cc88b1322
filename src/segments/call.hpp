// A segmented call whose arguments have been checked, as both back ends take it.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/segments/tilings.hpp>
#include <monofold/segments.hpp>

namespace monofold::detail {

struct SegmentCall {
  Task task;
  bool reverse;
  // Its sequences are the columns of the values.
  Problem problem;
  const InputView* order;  // null unless the segments were given by ids
  const uint8_t* starts;   // see SegmentTiling
  EmptyResults empty;
};

Task task_of(const ScanOptions& options);

}  // namespace monofold::detail
